#compdef gaplessctl
# Completes gaplessctl in zsh. The program itself knows its commands, flags and children.
_gaplessctl() {
  local -a before lines offers
  local line
  before=("${(@Q)words[1,CURRENT-1]}")
  before=("${(@)before/#\~\//$HOME/}")
  lines=("${(@f)$("$before[1]" __complete "${(@)before[2,-1]}" "${(Q)PREFIX}" 2>/dev/null)}")
  if [[ $lines[1] == files ]]; then
    compset -P '--*='
    _files
    return
  fi
  for line in "${(@)lines[2,-1]}"; do
    line=${${line//\\/\\\\}//:/\\:}
    offers+=("${${line%$'\t'}/$'\t'/:}")
  done
  _describe gaplessctl offers
}

if [[ $funcstack[1] == _gaplessctl ]]; then
  _gaplessctl "$@"
else
  compdef _gaplessctl gaplessctl
fi
