#!/bin/sh
# Runs netlayer for pre-commit: the one on PATH, or else the release that the hook's rev names.
set -eu

if command -v netlayer >/dev/null; then
  exec netlayer "$@"
fi

fail() {
  echo "netlayer-check: $1" >&2
  exit 1
}

download() (
  # In a hook these name the user's repository.
  # shellcheck disable=SC2046
  unset $(git rev-parse --local-env-vars)
  cd "$clone"
  # pre-commit fetches no tags, and a frozen rev is a commit.
  tags=$(git ls-remote --tags origin 'v[0-9]*')
  version=$(echo "$tags" | sed -n "s|^$(git rev-parse HEAD).*refs/tags/v\([^^]*\).*|\1|p" | sed 1q)
  [ -n "$version" ] || fail "rev is no release; run pre-commit autoupdate, or put netlayer on PATH"

  case $(uname -sm) in
  "Linux x86_64") target=linux_amd64 ;;
  "Linux aarch64") target=linux_arm64 ;;
  "Darwin x86_64") target=darwin_amd64 ;;
  "Darwin arm64") target=darwin_arm64 ;;
  *) fail "there is no release for $(uname -sm); put netlayer on PATH" ;;
  esac
  archive=netlayer_${version}_$target.tar.gz
  from=${NETLAYER_RELEASES:-https://github.com/netlayer/netlayer/releases/download}/v$version

  scratch=$(mktemp -d "$clone/download.XXXXXX")
  trap 'rm -rf "$scratch"' EXIT
  cd "$scratch"
  curl -fsSL --remote-name-all "$from/$archive" "$from/SHA256SUMS" ||
    fail "cannot download from $from; set NETLAYER_RELEASES to a mirror, or put netlayer on PATH"
  sum=$(sha256sum "$archive" 2>/dev/null || shasum -a 256 "$archive")
  grep -qxF "$sum" SHA256SUMS || fail "$from/$archive does not match SHA256SUMS"
  tar -xzf "$archive" netlayer
  mv netlayer "$clone/netlayer"
)

# pre-commit keeps a clone for each rev, and so the download.
clone=$(cd "$(dirname "$0")/.." && pwd)
if [ ! -x "$clone/netlayer" ]; then
  download
fi
exec "$clone/netlayer" "$@"
