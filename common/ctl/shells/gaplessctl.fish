# Completes gaplessctl in fish. The program itself knows its commands, flags and children.
function __gaplessctl_complete
    set -l words (commandline -opc | string replace -r '^~/' $HOME/)
    set -l typed (commandline -ct)
    set -l plain (string unescape -- "$typed")
    set -l lines ($words[1] __complete $words[2..] "$plain" 2>/dev/null)
    if test "$lines[1]" = files
        set -l flag (string match -r -- '^--[^=]*=' "$typed")
        string join \n -- "$flag"(__fish_complete_path (string replace -r -- '^--[^=]*=' '' "$typed"))
    else
        string join \n -- $lines[2..]
    end
end
complete -c gaplessctl -f -a '(__gaplessctl_complete)'
