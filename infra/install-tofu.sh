#!/usr/bin/env bash
# Installs OpenTofu and the Google provider under .tools/tofu. Running it again does nothing.
#
# conda-forge builds the provider for x86-64 Linux only. Elsewhere this exits with 77, unless
# EMULATE=1 asks for QEMU (Debian's qemu-user-static and libc6-amd64-cross).
set -euo pipefail

infra=$(cd "$(dirname "$0")" && pwd)
script=$infra/$(basename "$0")
home=$(dirname "$infra")/.tools/tofu

if cmp -s "$script" "$home/installed"; then
    exit 0
fi

launcher=
if [[ $(uname -sm) != "Linux x86_64" ]]; then
    if [[ -z ${EMULATE:-} ]]; then
        echo "NOT RUN: the Terraform checks. There is no Google provider for $(uname -sm) on" \
            "conda-forge. Use x86-64 Linux, or install QEMU and set EMULATE=1." >&2
        exit 77
    fi
    launcher="qemu-x86_64-static -L /usr/x86_64-linux-gnu"
fi
if ! command -v micromamba >/dev/null; then
    echo "Installing OpenTofu needs micromamba. With a tofu of your own: cd infra; tofu init; tofu test" >&2
    exit 1
fi

# Writes a program that starts another, under QEMU if necessary.
wrap() {
    mkdir -p "$(dirname "$2")"
    printf '#!/usr/bin/env bash\nexec %s %q "$@"\n' "$launcher" "$1" >"$2"
    chmod +x "$2"
}

version=7.33.0
rm -rf "$home"
micromamba create --quiet --yes --prefix "$home/conda" --platform linux-64 --channel conda-forge \
    --no-deps opentofu=1.11.5 "terraform-provider-google=$version"
wrap "$home/conda/bin/tofu" "$home/tofu"

# The package files the provider under Terraform's address for it, and OpenTofu has its own.
export TF_DATA_DIR=$home/modules
"$home/tofu" -chdir="$infra" get >/dev/null
address=$("$home/tofu" -chdir="$infra" providers -no-color | sed -n 's/.*provider\[\(.*\/google\)\].*/\1/p' | sort -u)
provider=$(find "$home/conda/plugins" -type f -name 'terraform-provider-google*')
wrap "$provider" "$home/plugins/$address/$version/linux_amd64/$(basename "$provider")"

cp "$script" "$home/installed"
