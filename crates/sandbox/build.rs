//! Builds the guest as a static program, for the library to embed.

use std::{env, path::PathBuf, process::Command};

fn main() {
    let variable = |name: &str| env::var(name).unwrap_or_else(|_| panic!("cargo sets {name}"));
    let target = variable("TARGET");
    // OUT_DIR is TARGET_DIR/PROFILE/build/CRATE/out. One guest serves every profile.
    let out = PathBuf::from(variable("OUT_DIR"));
    let folder =
        out.ancestors().nth(4).expect("OUT_DIR lies inside the target folder").join("guest");

    // With an explicit target, the flags reach the guest but not its build scripts and macros.
    let status = Command::new(variable("CARGO"))
        .args([
            "build",
            "--package",
            "proofmark-guest",
            "--profile",
            "guest",
            "--target",
            &target,
            "--target-dir",
        ])
        .arg(&folder)
        .env("CARGO_ENCODED_RUSTFLAGS", "-Ctarget-feature=+crt-static\x1f-Crelocation-model=static")
        .env_remove("RUSTC_WORKSPACE_WRAPPER")
        .env_remove("CARGO_BUILD_BUILD_DIR")
        .status()
        .expect("cargo can be run");
    assert!(status.success(), "the guest did not build");

    println!(
        "cargo::rustc-env=PROOFMARK_GUEST={}",
        folder.join(target).join("guest/proofmark-guest").display()
    );
    for input in ["../guest", "../record/src", "../record/Cargo.toml"] {
        println!("cargo::rerun-if-changed={input}");
    }
}
