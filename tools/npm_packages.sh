#!/bin/sh
# Usage: npm_packages.sh build|test FOLDER
# Installs what web/package-lock.json pins: uPlot for a build, and for tests the linters and a trace
# reader too. A build without a network goes on, and its reports have no charts.
set -eu

folder=$2
if cmp -s web/package-lock.json "$folder/installed.json"; then
    exit 0
fi
mkdir -p "$folder"
cp web/package.json web/package-lock.json "$folder"
omit=--include=dev
[ "$1" = test ] || omit=--omit=dev

echo "Fetching the $1 packages of web/package.json from npm."
if (cd "$folder" && npm ci "$omit" --ignore-scripts --prefer-offline --no-audit --no-fund --fetch-retries=1 --loglevel=error); then
    # npm dates all files alike, and make must see that they are new.
    touch "$folder"/node_modules/uplot/dist/*
    cp web/package-lock.json "$folder/installed.json"
elif [ "$1" = build ]; then
    echo "That failed, so reports will have no charts until make can reach npm." >&2
else
    exit 1
fi
