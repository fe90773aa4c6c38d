#!/usr/bin/env bash
# Loads a table, copies it with its history, loses a day to a bad disk, and gets it back.
# Needs icetow on the PATH. Works in a temporary folder, apart from your own settings.
set -euo pipefail

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

cat >.pyiceberg.yaml <<END
default-catalog: prod
catalog:
  prod:
    uri: sqlite:///$work/prod.db
    warehouse: file://$work/prod
  backup:
    uri: sqlite:///$work/backup.db
    warehouse: file://$work/backup
END

icetow() {
    env -i PATH="$PATH" HOME="$work" TERM="${TERM:-}" icetow "$@"
}

say() {
    printf '\n# %s\n' "$*"
}

# Prints a command line, and runs it.
run() {
    printf '$ %s\n' "$1"
    eval "$1"
}

for day in 17 18 19; do
    awk -v day="$day" 'BEGIN {
        print "id,dt,city,amount"
        split("Seoul Tokyo Taipei", cities)
        for (i = 1; i <= 10000; i++)
            printf "%d,2026-08-%d,%s,%.2f\n", day * 100000 + i, day, cities[i % 3 + 1], i * day % 9973 / 10
    }' >"orders-$day.csv"
done

say "Create a table, and load three days of orders in two commits."
run "icetow create shop.orders --schema 'id bigint, dt date, city string, amount decimal(9,2)' --partition-by dt"
run "icetow load shop.orders orders-17.csv orders-18.csv"
run "icetow load shop.orders orders-19.csv"

say "Copy it, with its history, to another catalog."
run "icetow migrate shop.orders backup.shop.orders"
run "icetow snapshots backup.shop.orders"

say "A bad disk turns one day into zeros, and that day can no longer be read."
find prod -path '*dt=2026-08-18*' -name '*.parquet' -exec shred --exact --iterations=0 --zero {} +
if run "icetow scan shop.orders --where \"dt = '2026-08-18'\" --limit 3"; then
    exit 1
fi

say "Restore that day from the copy, in one commit."
run "icetow restore backup.shop.orders shop.orders --where \"dt = '2026-08-18'\" --yes"

say "The day is back, and the two tables hold the same rows."
run "icetow scan shop.orders --where \"dt = '2026-08-18'\" --limit 3"
run "icetow verify shop.orders backup.shop.orders"
