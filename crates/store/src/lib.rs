//! The index, blobs by hash and the audit chain.
