# Makes a workspace's folder a clone with a task's work. preparing.py sets the variables above, and reads the exit code.
CLONE_FAILED=10 CHECKOUT_FAILED=11 INCOMPLETE=12 SETUP_FAILED=13
own=.git/afterchat
result=0
has() { git rev-parse -q --verify "$1^{commit}" >/dev/null; }
contains() { git merge-base --is-ancestor "$1" HEAD 2>/dev/null; }
on_origin() { git show-ref -q --verify "refs/remotes/origin/$1"; }
say() { printf '%s\n' "$*"; }
lacking() { say "$@"; result=$INCOMPLETE; }
conflicts() { git diff --name-only --diff-filter=U | head -n 20 | paste -s -d ' ' -; }

# Not `git clone`, which refuses a folder that already has a credential's file or a copied one.
clone() {
  command -v git >/dev/null || { say "git is not installed in this workspace."; exit $CLONE_FAILED; }
  git -c init.defaultBranch=unborn init -q && git remote add -- origin "$address" || exit $CLONE_FAILED
  git fetch -q origin || exit $CLONE_FAILED
  git config user.name >/dev/null || git config user.name "$author"
  git config user.email >/dev/null || git config user.email "$author@afterchat.invalid"
  say "Cloned $address"
}

find_main() {
  git remote set-head origin --auto >/dev/null 2>&1
  default=$(git symbolic-ref -q refs/remotes/origin/HEAD)
  default=${default#refs/remotes/origin/}
  for name in ${main:-$default $usual}; do
    if on_origin "$name"; then main=$name; break; fi
  done
  if ! on_origin "$main"; then
    say "The repository has no branch ${main:-that looks like the main one}."
    exit $CHECKOUT_FAILED
  fi
  trunk=refs/remotes/origin/$main
}

# The bundle has the edits that these marks hide from git, so they must leave with the rest.
clear_marks() {
  git ls-files -v -z | grep -z '^[hsS]' | while IFS= read -r -d '' line; do
    [ -e "${line:2}" ] || continue
    git update-index --no-assume-unchanged -- "${line:2}"
    git update-index --no-skip-worktree -- "${line:2}"
  done
}

changed_while_saving() {
  git diff --cached --name-only -z | while IFS= read -r -d '' path; do
    if [ "$path" -nt "$own/before-saving" ]; then say "$path"; fi
  done | head -n 8 | paste -s -d ' ' -
}

# Clears a checkout of another task's work, which is already stored as a bundle. A bundle has secrets masked, so the
# work stays here too, under refs that no push and no later bundle takes. After a kill this can run again.
put_aside() {
  [ -z "$is_repeated" ] || find .git/*.lock .git/refs -name '*.lock' -exec rm -f {} + 2>/dev/null
  clear_marks
  git add -A --ignore-errors 2>/dev/null
  if [ -z "$is_repeated" ] && late=$(changed_while_saving) && [ -n "$late" ]; then
    lacking "NOT saved: the latest changes to $late. A background process made them, and may still be running." \
      "They are only in this workspace, in the commit $aside/work."
  fi
  all=$(git commit-tree $(has HEAD && say "-p HEAD") -m "Uncommitted work" "$(git write-tree)") || return
  git update-ref "$aside/work" "$all" && git update-ref --no-deref HEAD "$all" && git reset -q || return
  for command in rebase am cherry-pick; do git $command --quit 2>/dev/null; done
  for commit in $(git stash list --format=%H); do git update-ref "$aside/stashes/$commit" "$commit" || return; done
  git stash clear
  for name in $(git for-each-ref --format='%(refname:strip=2)' refs/heads); do
    git update-ref "$aside/heads/$name" "refs/heads/$name" || return
    git branch -q -D -- "$name" 2>/dev/null
  done
  tags=$([ -z "$(git rev-list -1 --tags --not --remotes)" ] || say refs/tags)
  for ref in $(git for-each-ref --format='%(refname)' refs/kept $tags); do
    case $ref in refs/tags/*) [ -n "$(git rev-list -1 "$ref" --not --remotes)" ] || continue ;; esac
    git update-ref "$aside/${ref#refs/}" "$ref" && git update-ref -d "$ref" || return
  done
  # A finish reads in the reflogs which commits were made and pushed here.
  git reflog expire --expire=all --all
  git fetch -q --prune origin || lacking "NOT fetched: the latest commits of origin. Run \`git fetch\`, and merge them."
}

# With the commits between which files are about to be added. No bundle has the ignored files that git would overwrite.
move_ignored_files() {
  [ -n "$aside" ] || return 0
  git diff --name-only -z --no-renames --diff-filter=A "$@" -- 2>/dev/null | while IFS= read -r -d '' path; do
    [ -f "$path" ] || [ -L "$path" ] || continue
    git check-ignore -q -- "./$path" 2>/dev/null || continue
    place=.git/${aside#refs/}/$path
    mkdir -p "${place%/*}" && mv -- "$path" "$place" || continue
    say "Moved the ignored file $path to $place, as this task has a file of that name."
  done
}

# Leaves in `usable` the bundles whose work belongs to this repository.
fetch_bundles() {
  usable=
  for file in $bundles; do
    if ! git fetch -q --no-tags "$own/$file.bundle" "refs/*:refs/kept/$file/*"; then
      lacking "The work kept as $file is NOT restored: git cannot read it in this repository. Get $file to see more."
      continue
    fi
    others=$(git for-each-ref --count=10 --format='%(refname)' "refs/kept/$file/" | grep -vxF "refs/kept/$file/work")
    for ref in $others; do
      git merge-base --is-ancestor "$ref" "refs/kept/$file/work" 2>/dev/null && continue
      lacking "$file also holds ${ref#refs/}, which is fetched and NOT merged."
    done
    has "refs/kept/$file/work" || continue
    if git merge-base "$trunk" "refs/kept/$file/work" >/dev/null; then
      usable="$usable $file"
    else
      lacking "The work kept as $file is of another repository. It is fetched as kept/$file/work, and NOT merged."
    fi
  done
  rm -f "$own"/*.bundle
}

has_uncommitted() { [ "$(git log -1 --format=%s "refs/kept/$1/work")" = "Uncommitted work" ]; }
commits_of() { if has_uncommitted "$1"; then say "kept/$1/work^"; else say "kept/$1/work"; fi; }

check_out() {
  own_branch=$branch
  if [ -n "$earlier_branch" ] && [ "$earlier_branch" != "$main" ] && [ "$earlier_branch" != "$default" ]; then
    if on_origin "$earlier_branch"; then branch=$earlier_branch; fi
  fi
  set -- $usable
  if on_origin "$branch"; then
    start=refs/remotes/origin/$branch from="as it was pushed"
    if git merge-base --is-ancestor "$start" "$trunk"; then start=$trunk from="moved up to $main"; fi
  elif [ $# -gt 0 ]; then
    # Where that work stood, so that nothing in main can conflict with it.
    start=$(commits_of "$1") from="new, from the kept work"
  else
    start=$trunk from="new, from $main"
  fi
  move_ignored_files HEAD "$start"
  git -c core.hooksPath=/dev/null checkout -q --no-overwrite-ignore --detach "$start" -- || exit $CHECKOUT_FAILED
  git update-ref "refs/heads/$branch" HEAD && git symbolic-ref HEAD "refs/heads/$branch" || exit $CHECKOUT_FAILED
  # Git shows an upstream that does not exist yet as "gone". So a new branch gets its upstream from its first push.
  if on_origin "$branch"; then git branch -q --set-upstream-to="refs/remotes/origin/$branch"; fi
  git config push.autoSetupRemote true
  git config push.default current
  say "On the branch $branch ($from). A plain \`git push\` sends it to origin, under that name."
}

# With a commit and what it is. After a conflict the files are as they were.
merge() {
  contains "$1" && return
  move_ignored_files "HEAD...$1"
  said=$(git merge -q --ff --no-edit --no-verify -m "Merge $2" "$1" 2>&1) && { say "Merged $2."; return; }
  files=$(conflicts)
  git merge --abort 2>/dev/null
  why=${files:+it conflicts in $files}
  lacking "NOT merged: $2, as ${why:-git says: $said}. Run \`git merge ${3:-$1}\`, and resolve that."
  return 1
}

merge_earlier_work() {
  if [ "$branch" != "$own_branch" ] && on_origin "$own_branch"; then
    merge "origin/$own_branch" "the task's branch $own_branch"
  fi
  for commit in $pushed; do
    # One that origin has lost was rewritten or deleted on purpose.
    [ -n "$(git for-each-ref --count=1 --contains "$commit" refs/remotes refs/kept 2>/dev/null)" ] || continue
    git merge-base --is-ancestor "$commit" "$trunk" && continue
    contains "$commit" || where=$(git for-each-ref --count=1 --contains "$commit" --format='%(refname:short)' refs/remotes)
    merge "$commit" "the work that was pushed to $where" && say "Restored $commit: pushed from an earlier workspace."
  done
  merged=
  for file in $usable; do
    if merge "$(commits_of "$file")" "the commits kept as $file" "kept/$file/work"; then merged="$merged $file"; fi
  done
  [ -n "$earlier_head" ] || return
  if ! has "$earlier_head"; then
    lacking "NOT here: the task's earlier commit $earlier_head, which was not pushed. Ask for it, or do without."
  elif [ "$branch" != "$earlier_branch" ]; then
    merge "$earlier_head" "the task's earlier work"
  fi
}

merge_groundwork() {
  landed=
  for one in $groundwork; do
    for commit in $(say "${one#*=}" | tr , ' '); do
      if has "$commit"; then
        merge "$commit" "the work of ${one%=*}" && [ "${one%=*}" = "$task" ] && landed=$commit
        continue 2
      fi
    done
    lacking "NOT here: the work of ${one%=*}, as its commit $commit is not pushed. Ask for it, or do without."
  done
}

restore_uncommitted() {
  for file in $merged; do
    if ! has_uncommitted "$file" || contains "kept/$file/work"; then
      say "Restored $file: its commits."
      continue
    fi
    before=$(git write-tree)
    move_ignored_files "kept/$file/work^" "kept/$file/work"
    if said=$(git cherry-pick --no-commit "kept/$file/work" 2>&1); then
      say "Restored $file: its commits, and its uncommitted changes."
    else
      files=$(conflicts)
      git read-tree --reset -u "$before"
      why=${files:+they conflict in $files}
      lacking "NOT restored: the uncommitted changes kept as $file, as ${why:-git says: $said}." \
        "Run \`git merge kept/$file/work\`, and resolve that."
    fi
  done
}

# A checkout leaves each submodule at the other task's commit, which `git add` would then take.
update_submodules() {
  [ -n "$aside" ] && [ -f .gitmodules ] || return 0
  git submodule -q update --checkout --recursive || lacking "NOT updated: the submodules. Run \`git submodule update\`."
}

untracked() { git -c core.quotePath=false ls-files --others --exclude-standard "$@"; }
changes() { git diff --no-ext-diff HEAD -- | git hash-object --stdin; }
exclude() { tee -a "$own/made" | sed 's/[][*?\\ ]/\\&/g; s#^#/#' >>.git/info/exclude; }

# With what has made the files that are not listed in `before`.
# File by file, so that a file which is added beside them later still counts. Only a large folder is taken whole.
exclude_made_by() {
  mkdir -p .git/info
  printf '\n# Made by %s\n' "$1" >>.git/info/exclude
  untracked --directory | grep '/$' | while IFS= read -r folder; do
    grep -qF -- "$folder" "$own/before" && continue
    if [ "$(untracked -- ":(literal)$folder" | wc -l)" -gt 200 ]; then say "$folder" | exclude; fi
  done
  untracked | grep -vxFf "$own/before" | exclude
  if [ -s "$own/made" ]; then
    say "Git ignores what $1 made, unless you \`git add -f\` it: $(head -n 8 "$own/made" | paste -s -d ' ' -)"
  fi
  rm -f "$own/made" "$own/before"
}

set_up() {
  { say /; untracked; } >"$own/before"
  before=$(changes)
  say "Running the setup."
  trap 'exclude_made_by "the setup"; exit $SETUP_FAILED' TERM
  (eval "$setup")
  code=$?
  trap - TERM
  exclude_made_by "the setup"
  [ "$(changes)" = "$before" ] || say "The setup changed tracked files. See \`git status\` before you commit."
  if [ $code != 0 ]; then
    say "The setup failed with exit code $code."
    exit $SETUP_FAILED
  fi
  say "The setup passed."
}

if [ -z "$aside" ]; then clone; else put_aside || exit $CHECKOUT_FAILED; fi
find_main
mkdir -p "$own"
fetch_bundles
check_out
if [ -n "$aside" ]; then
  # What is left was ignored by the other task's .gitignore.
  say / >"$own/before"
  exclude_made_by "an earlier task"
fi
merge_earlier_work
merge_groundwork
restore_uncommitted
update_submodules
git reset -q
# A finish counts the task's changes from here, so those of earlier chats count too.
# What has landed does not, even if origin's main branch still lacks it.
git update-ref "$began_ref" "$(git merge-base HEAD "$trunk")"
if [ -n "$landed" ] && ! git merge-base --is-ancestor "$landed" "$trunk"; then git update-ref "$began_ref" "$landed"; fi
behind=$(git rev-list --count "HEAD..$trunk")
[ "$behind" = 0 ] || say "This branch lacks $behind of the commits of origin/$main."
if [ -n "$refused_at" ] && ! git merge-base --is-ancestor "$refused_at" "$trunk" 2>/dev/null; then
  lacking "NOT here: $main at $refused_at, with which this task could not land. To merge that," \
    "ask your user to push $main. Then run \`git fetch\` and \`git merge origin/$main\`."
fi
git log -10 --format='Commit %h: %s' "$trunk..HEAD" | cut -c 1-120
git status --short | head -n 20 | sed 's/^/Uncommitted: /'
[ -z "$aside" ] || say "Switched to $task."
[ -z "$setup" ] || set_up
exit $result
