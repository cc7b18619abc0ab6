#!/bin/bash
# greenboot rolls the device back if this keeps failing after an update.
exec /usr/bin/netlayer-node health
