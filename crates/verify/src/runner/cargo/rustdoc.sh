#!/bin/sh
# Stands in for rustdoc, to have the doc tests reported in JSON too.
printf '\n{ "type": "docs" }\n'
IN_DOC_TESTS=1 RUSTC_BOOTSTRAP=1 rustdoc "$@" --test-args '-Z unstable-options --format json'
code=$?
printf '\n{ "type": "exit", "code": %d }\n' $code
exit $code
