// Package project is netlayer as a library. [Check], [Project.Build] and [Project.Publish] are what the commands of
// those names run, and give the same bytes.
//
// Every options struct may gain fields, so set them by name. A field left at zero acts as a flag left out, so the
// commands' environment variables apply, such as NETLAYER_CACHE, NETLAYER_BUNDLE and SOURCE_DATE_EPOCH. The package
// never exits, and changes neither the environment nor the working directory.
//
// Two kinds of error point at lines in the user's files: a [CheckError] from loading, and a
// [cniassets.SpecError] for a binary that cannot be obtained or does not match its pin.
//
// To need no C library, build with CGO_ENABLED=0 and -tags containers_image_openpgp,exclude_graphdriver_btrfs.
package project
