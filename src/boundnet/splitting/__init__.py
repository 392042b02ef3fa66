"""Train and validation splits over plain arrays: strata, groups, duplicates and time."""
