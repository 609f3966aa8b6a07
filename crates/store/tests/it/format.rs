//! Stores in released formats stay readable. A fixture is never written again.

use std::fs;

use proofmark_record::{Contents, Hash, Timestamp, Usd, Verdict};

use crate::fixtures::*;

#[tokio::test]
async fn a_store_in_format_1_is_read_audited_and_extended() {
    let dir = tempfile::TempDir::new().unwrap();
    fs::write(dir.path().join("index.db"), "").unwrap();
    tamper(dir.path(), include_str!("../formats/1.sql")).await;
    for content in [noise(1, 33_000), noise(2, 33_000)] {
        // The packed form, written out from its description.
        let (name, frame) =
            (Hash::of(&content).to_string(), zstd::bulk::compress(&content, 1).unwrap());
        let packed =
            [b"\x50\x2a\x4d\x18\x08\0\0\0", &Hash::of(&frame).as_bytes()[..8], &frame].concat();
        let folder = dir.path().join("blobs").join(&name[..2]);
        fs::create_dir_all(&folder).unwrap();
        fs::write(folder.join(name), packed).unwrap();
    }

    let store = open(dir.path()).await;
    assert_intact(&store).await;
    let (first, killed) = (trial("a", 1), trial("a", 2));
    assert_eq!(store.trial(&first.id).await, Ok(Some(finished(&first, Verdict::Fail))));
    assert_eq!(
        events(&store, &first.id).await,
        ["one", "two", &"long ".repeat(4000), "five", "six"].map(say)
    );
    assert_eq!(store.charged_since(Timestamp(0)).await, Ok(Usd::from(0.75)));

    store.log(&killed.id).await.unwrap().append(saying(&["resumed"])).await.unwrap();
    assert_eq!(store.gc().await.unwrap().blobs, 0);
    assert!(store.fetch(&[Hash::of(b"hidden test")]).await.is_ok());
    assert_intact(&store).await;
}
