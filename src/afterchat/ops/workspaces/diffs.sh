# Prints the patch of a run's own changes, for diffs.py. Its input has each changed file as it was, and then the paths.
set -e
scratch=$(mktemp -d); trap 'rm -rf "$scratch"' EXIT; exec 2>/dev/null
cat >"$scratch/input"
mkdir "$scratch/info"; (cd "$(git rev-parse --git-path objects)"; pwd) >"$scratch/info/alternates"
export GIT_INDEX_FILE=$scratch/index GIT_OBJECT_DIRECTORY=$scratch
plain="git -c core.splitIndex=false -c core.sparseCheckout=false -c core.bigFileThreshold=$LARGE -c diff.suppressBlankEmpty=false"
[ "$BEFORE_BYTES" = 0 ] || head -c "$BEFORE_BYTES" "$scratch/input" | $plain update-index -z --index-info
# What a merge of the main branch has brought in is not the run's.
if [ -n "$BASE" ] && [ -n "$FORK" ] && ! git merge-base --is-ancestor "$FORK" "$BASE"; then
  git diff-tree -r --no-renames "$(git merge-base "$BASE" "$FORK")" "$FORK" |
    sed -E 's/^:[0-7]+ ([0-7]+) [0-9a-f]+ ([0-9a-f]+) [A-Z]/\1 \2/' | $plain update-index --index-info
fi
old=$($plain write-tree)
tail -c "+$((BEFORE_BYTES + 1))" "$scratch/input" | $plain update-index --add --remove --replace -z --stdin
$plain diff-tree $OPTIONS "$old" "$($plain write-tree)"
