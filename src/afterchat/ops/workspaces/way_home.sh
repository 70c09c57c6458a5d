# Prints the commit $COMMIT and the branches of origin that have it, for way_home.py. It changes no repository.
scratch=$(mktemp -d); trap 'rm -rf "$scratch"' EXIT; exec 2>/dev/null
# With $TREE, the commit is the first since then that has exactly those files.
if [ -n "$TREE" ]; then
  COMMIT=$(git log --ancestry-path --reverse --format='%H %T' "$COMMIT..HEAD" -- | sed -n "s/ $TREE\$//p" | head -n 1)
  [ -n "$COMMIT" ] || exit 1
fi
echo "$COMMIT"
known=$(git for-each-ref --contains "$COMMIT" --format='%(refname:lstrip=3)' refs/remotes/origin | grep -vx HEAD)

# A push leaves no trace in a shallow clone, or if it names an address. So origin is asked, in a group that can be ended.
set -m
GIT_TERMINAL_PROMPT=0 git ls-remote --heads origin >"$scratch/heads" </dev/null &
asking=$!
(sleep "$PATIENCE_S"; kill -KILL -- "-$asking") >/dev/null &
timer=$!
wait "$asking"; failed=$?
kill -KILL -- "-$timer"
if [ "$failed" != 0 ]; then echo "$known"; exit 0; fi

{ echo "$COMMIT"; cut -f1 "$scratch/heads" | git rev-list --ignore-missing --ancestry-path --stdin "^$COMMIT"; } >"$scratch/with"
grep -Ff "$scratch/with" "$scratch/heads" | cut -f2 | cut -d/ -f3-
# A branch that had it, and has moved on to a commit that this clone lacks.
echo "$known" | while read -r name; do
  tip=$(NAME=refs/heads/$name awk '$2 == ENVIRON["NAME"] { print $1 }' "$scratch/heads")
  [ -z "$tip" ] || git cat-file -e "$tip" || echo "$name"
done
exit 0
