#!/bin/sh
# Stands in for go, so that a build takes no time, gives a tiny program and suits a lock of any age.
# It downloads no module but the one in FAKE_GO_MODULE.
set -eu

case $1 in
env)
  echo '{"GOVERSION": "go1.99.0", "GOTOOLCHAIN": "local", "GOROOT": "/nonexistent"}'
  ;;
mod)
  printf '{"Path": "example.com/widget", "Version": "v1.0.0", "Dir": "%s", "Sum": "%s"}\n' \
    "${FAKE_GO_MODULE:?there is no network}" "$FAKE_GO_SUM"
  ;;
list)
  for package; do :; done
  printf '{"ImportPath": "%s", "Name": "main", "Dir": "%s", "Module": {"Main": true, "Dir": "%s"}}\n' \
    "$package" "$PWD/${package#./}" "$PWD"
  ;;
build)
  while [ "$1" != -o ]; do shift; done
  mkdir -p "${2%/*}"
  { cat "$FAKE_GO_OUTPUT/$GOARCH/program" && printf %s "${2##*/}"; } >"$2"
  ;;
*)
  echo "go $1 is not faked" >&2
  exit 1
  ;;
esac
