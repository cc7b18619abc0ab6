- id: netlayer-check
  name: netlayer check
  description: Finds the mistakes in netlayer.toml and NADs that would fail on a device.
  entry: hack/pre-commit.sh check
  language: script
  files: \.(toml|lock|ya?ml|json|[ct]sv)$
  # Some rules span files, so it checks the whole spec, or the paths in args.
  pass_filenames: false
