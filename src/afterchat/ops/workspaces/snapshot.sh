# Prints git's facts for snapshot.py. It has an index and objects of its own, so nothing is written to the repository.
set -e
unset CDPATH
if ! top=$(git rev-parse --show-toplevel 2>/dev/null) || [ "${top#"$(cd "$WORKSPACE"; pwd -P)"}" = "$top" ]; then
  command -v git >/dev/null || { echo "git is not installed there"; exit 1; }
  # The .git beside a credential's file may hold only the rule that hides it.
  set --
  for found in */.git; do
    if [ -f "$found" ] || [ -e "$found/HEAD" ]; then set -- "$@" "$found"; fi
  done
  [ -e "$1" ] || { echo "it has no git repository (if it lies within one, open that folder as the directory)"; exit 1; }
  [ $# = 1 ] || { echo "it has several repositories: $*"; exit 1; }
  top=$PWD/${1%/.git}
fi
cd "$top"
scratch=$(mktemp -d); trap 'cat "$scratch/said"; rm -rf "$scratch"' EXIT; exec 2>"$scratch/said"
dd bs=1 count="$LEFT_OUT_BYTES" of="$scratch/left-out" 2>/dev/null
cat >"$scratch/asked"
part() { printf '\0\0--\0\0'; }
lacks() { [ -n "$1" ] && ! git merge-base --is-ancestor "$1" HEAD; }
has() { git rev-parse -q --verify "$1^{commit}" >/dev/null; }
steps=$(git log --walk-reflogs --format='%H %gs' HEAD --) || steps=
was_rebased() { has "$1" && echo "$steps" | grep -qE '^[0-9a-f]+ (rebase|pull).* \(finish\)'; }
lost() { lacks "$1" && ! was_rebased "$1"; }

head=$(git rev-parse -q --verify HEAD) || head=
[ -n "$BEGAN" ] || BEGAN=$(git rev-parse -q --verify "$BEGAN_REF") || BEGAN=
if [ -n "$BEGAN" ] && ! lost "$BEGAN"; then
  base=$BEGAN
else
  # The earlier of where this clone stood at the start, and the last commit from before it: work may have been pushed
  # from another workspace since. A reflog counts in whole seconds, and a commit in that of the start is work.
  # This machine's clock, by which it dates its commits, may be behind the server's.
  behind=$((NOW - $(date +%s))); [ $behind -lt 2 ] || STARTED=$((STARTED - behind))
  stood=$(git rev-parse -q --verify "HEAD@{$((STARTED - 1))}") || stood=$head
  base=$(git merge-base "$stood" "$(git rev-list -1 --first-parent --before="$STARTED" HEAD --)") || base=
fi
branch=$(git symbolic-ref -q --short HEAD) || branch=
default=$(git symbolic-ref -q refs/remotes/origin/HEAD) || default=
main= trunk= upstream=
for name in ${MAIN:-main master ${default#refs/remotes/origin/}}; do
  if has "refs/remotes/origin/$name"; then main=$name trunk=refs/remotes/origin/$name upstream=$trunk; fi
  if has "refs/heads/$name"; then
    main=$name trunk=${trunk:-refs/heads/$name}
    [ "$branch" = "$name" ] || upstream="$upstream refs/heads/$name"
  fi
  [ -z "$main" ] || break
done
# On the main branch, what the clone came with may be this work, pushed from elsewhere. What it has pulled since is not.
[ "$branch" != "$main" ] || echo "$steps" | grep -qE '^[0-9a-f]+ (rebase|pull|merge)' || upstream=
fork=$(git merge-base HEAD $trunk) || fork=
# This is not masked, so the origin's password is left out.
printf '%s\n' "$head" "$base" "$branch" "$main" "$fork" \
  "$(git config remote.origin.url | sed 's#//[^/]*@#//#; s#?.*##')" \
  "$(git rev-list --max-parents=0 --first-parent HEAD --)" "$(git config --local afterchat.repository)" \
  "$(lost "$BEGAN" && echo began)$(lost "$FOLLOWS" && echo follows)" "$top"
# The run's own commits: those that neither the main branch nor another task has, and those that were made here.
named="log --root -c --format= --name-only --no-renames -z"
part; [ -z "$head" ] || lacks "$base" || git $named --no-merges --ignore-missing HEAD --not $base $upstream $OTHERS --
made=$(echo "$steps" | sed -nE 's/^([0-9a-f]+) (commit( \((amend|initial|merge)\))?|cherry-pick|revert|am):.*/\1/p')
[ -z "$made" ] || echo "$made" | git $named --no-walk --stdin --
part; git ls-files -z --others --exclude-standard
part; git diff -z --name-only --diff-filter=U

mkdir "$scratch/info"; (cd "$(git rev-parse --git-path objects)"; pwd) >"$scratch/info/alternates"
cp -p "$(git rev-parse --git-path index)" "$scratch/index" || :
export GIT_INDEX_FILE=$scratch/index GIT_OBJECT_DIRECTORY=$scratch
empty=$(git hash-object -t tree /dev/null)
git -c core.splitIndex=false add -A
git -c core.splitIndex=false update-index -z --force-remove --stdin <"$scratch/left-out"
tree=$(git write-tree)
part; git diff-tree -r -z --no-renames "${head:-$empty}" "$tree"
part; git diff-tree -r -z --no-renames "${base:-$empty}" "$tree"
part; [ ! -s "$scratch/asked" ] || xargs -0 git --literal-pathspecs ls-files -z --stage -- <"$scratch/asked"
# With all else added, what still differs is uncommitted within a submodule.
part; git diff -z --name-only --ignore-submodules=untracked
part; git diff --no-ext-diff --submodule=diff --ignore-submodules=untracked | git hash-object --stdin
part; printf '%s' "$tree"; part; : >"$scratch/said"
