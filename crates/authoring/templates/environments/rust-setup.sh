# Puts rustup's default toolchain on PATH, and copies crates into /env/vendor for use offline.
#
# Each .toml file beside this one is the [dependencies] part of a manifest. Files are resolved
# apart, so two of them may ask for different versions of a crate.
set -eu

rustup=${PROOFMARK_MOUNTS%%:*}
default=$(sed -n 's/^default_toolchain = "\(.*\)"/\1/p' "$rustup/settings.toml")
set -- "$rustup/toolchains/${default:?rustup has no default toolchain}"*
mkdir -p /env/bin /env/cargo /env/vendor
ln -s "$1"/bin/* /env/bin/

package() {
    mkdir -p "$1/src"
    touch "$1/src/lib.rs"
    printf '[package]\nname = "listed"\nversion = "0.0.0"\nedition = "2021"\nresolver = "3"\n' >"$1/Cargo.toml"
}

package /tmp/root
set --
for list in environments/rust/*.toml; do
    [ -f "$list" ] || continue
    package "/tmp/lists/$#"
    cat "$list" >>"/tmp/lists/$#/Cargo.toml"
    set -- "$@" --sync "/tmp/lists/$#/Cargo.toml"
done
CARGO_HOME=/tmp/cargo cargo vendor --versioned-dirs --manifest-path /tmp/root/Cargo.toml "$@" /env/vendor \
    >/env/cargo/config.toml
printf '\n[net]\noffline = true\n' >>/env/cargo/config.toml
