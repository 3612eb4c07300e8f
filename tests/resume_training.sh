#!/bin/bash
# resume_training.sh TRAIN_GPT TEXT: training learns, and a run that stops and resumes, on the text as
# Windows saves it, ends with the same checkpoint as one that does not.
set -euo pipefail
folder=$(mktemp -d)
trap 'rm -r "$folder"' EXIT
{ printf '\xEF\xBB\xBF' && sed 's/$/\r/' "$2"; } >"$folder/windows.txt"
"$1" "$2" "$folder/straight" 30 >"$folder/log"
"$1" "$2" "$folder/resumed" 12 >/dev/null
"$1" "$folder/windows.txt" "$folder/resumed" 30 >/dev/null
cmp "$folder/straight" "$folder/resumed"
# A guess among 256 bytes loses 5.5.
awk 'NR == 1 { print; exit !($2 == 30 && $NF < 3.5) }' "$folder/log"
