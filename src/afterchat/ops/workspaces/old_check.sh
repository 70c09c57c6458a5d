# Runs the verify command, and then once more in a copy where the check is as it stood. It is for doubts.py.
check=$AFTERCHAT_CHECK put_back=$AFTERCHAT_PUT_BACK top=$PWD
unset AFTERCHAT_CHECK AFTERCHAT_PUT_BACK
bash -c "$check" || exit

printf '\n[Once more, in a copy, with the check as it stood at the start]\n'
scratch=$(mktemp -d); trap 'rm -rf "$scratch"' EXIT
copy=$scratch/${top##*/}
make_copy() {
  git clone --quiet --shared --no-checkout . "$copy" && git -C "$copy" read-tree HEAD || return
  git ls-files -z --cached --others --exclude-standard | while IFS= read -r -d '' name; do
    if [ -e "$name" ] || [ -L "$name" ]; then printf './%s\0' "$name"; fi
  done | tar -cf - --null -T - | tar -xf - -C "$copy" || return
  printf '%s' "$put_back" | while read -r mode blob name; do
    rm -f "$copy/$name"
    [ "$mode" != 0 ] || continue
    mkdir -p "$(dirname "$copy/$name")" && git cat-file blob "$blob" >"$copy/$name" && chmod "${mode:3}" "$copy/$name" || exit
  done || return
  # What is installed is linked. A build folder never is: the old check's output would pass for current there.
  git status --porcelain --ignored=matching -unormal --no-renames -z | while IFS= read -r -d '' row; do
    name=${row:3}; name=${name%/}
    case $row in *__pycache__/ | *.pytest_cache/) continue ;; '!! '*) ;; *) continue ;; esac
    [ ! -e "$copy/$name" ] && mkdir -p "$(dirname "$copy/$name")" || continue
    if [[ ${name##*/} =~ ^(node_modules|vendor|deps|\.yarn|\.bundle|\.pixi)$ || -e $name/pyvenv.cfg ]]; then
      ln -s "$top/$name" "$copy/$name"
    elif [ "$(du -sk "./$name" | cut -f1)" -le 102400 ]; then
      cp -a "./$name" "$copy/$name"
    fi
  done
  return 0
}
if make_copy; then
  (cd "$copy" && bash -c "${check//"$top"/$copy}")
  printf '\n[The check as it stood exits %s]\n' "$?"
else
  echo "[It cannot be put back]"
fi
