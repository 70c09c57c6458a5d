# Prints a process that is writing to a file which a switch would take away, and that file.
# preparing.sh names the files that are newer than this mark.
mkdir -p .git/afterchat && touch .git/afterchat/before-saving
top=$(pwd -P)
ls -l /proc/[0-9]*/fd 2>/dev/null | grep -E '^(/proc/|l.w.* -> /)' | while IFS= read -r line; do
  case $line in
    /proc/*) process=${line//[!0-9]/} ;;
    *" -> $top/.git/"*) ;;
    *" -> $top/"*)
      path=${line#*" -> $top/"}
      git check-ignore -q -- "./$path" 2>/dev/null
      if [ $? = 1 ] && [ -f "$path" ]; then
        printf '%s %s' "$process" "$path"
        break
      fi
      ;;
  esac
done
