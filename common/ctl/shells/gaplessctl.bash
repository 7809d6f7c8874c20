# shellcheck shell=bash
# Completes gaplessctl in bash. The program itself knows its commands, flags and children.
_gaplessctl() {
  # Bash splits words at = and : too, so join the pieces that no space parts.
  local rest=${COMP_LINE:0:COMP_POINT} words=('') piece
  for piece in "${COMP_WORDS[@]:0:COMP_CWORD+1}"; do
    if [[ $rest == [[:space:]]* ]]; then
      words+=('')
      rest=${rest#"${rest%%[![:space:]]*}"}
    fi
    words[-1]+=${rest:0:${#piece}}
    rest=${rest:${#piece}}
  done
  local typed=${words[-1]}
  words=("${words[@]//[\'\"\\]/}")
  words=("${words[@]/#\~\//$HOME/}")

  local lines line
  mapfile -t lines < <("${words[0]}" __complete "${words[@]:1}" 2>/dev/null)
  COMPREPLY=()
  if [[ ${lines[0]-} == files ]]; then
    compopt -o default
    return
  fi
  # Bash replaces only $2, the last piece.
  local kept=$((${#words[-1]} - ${#2}))
  [[ $2 != *\\* ]] || kept=0
  for line in "${lines[@]:1}"; do
    line=${line%%$'\t'*}
    line=${line:kept}
    if [[ $typed != [\'\"]* ]]; then
      printf -v line %q "$line"
    elif [[ $line == *[\'\"\\\$\`!]* ]]; then
      continue # It would end the quotes, or be run inside them.
    fi
    COMPREPLY+=("$line")
  done
}
complete -F _gaplessctl gaplessctl
