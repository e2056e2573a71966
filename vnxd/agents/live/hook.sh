# Sourced for every hook event, with the launch's directory in $d and the event's name in $e.
# It runs on each tool call, so the common path starts one process, and nothing waits for the daemon.

# The journal orders the events; a line is added only when its payload is whole.
# It also names the CLI's process, where the CLI tells, as a teammate runs these hooks too.
name=$e.$$
while [ -e "$d/events/$name" ]; do name=$name+; done
cat >"$d/events/$name" || return 0
echo "$name${CLAUDE_PID:+ $CLAUDE_PID}" >>"$d/journal"

# A verdict is a line "pid session", then rules of three lines: a pattern, a note and a reply.
# The first rule that matches answers, but an aside only adds its words, once, and the search goes on.
[ -s "$d/verdict.$e" ] || return 0
{
  read -r pid session
  kill -0 "$pid" && grep -qF -e "$session" "$d/events/$name" || return 0
  words=
  while read -r pattern && read -r note && read -r reply; do
    LC_ALL=C grep -qE -e "$pattern" "$d/events/$name" || continue
    case $note in
    "unless "*) [ -s "${note#unless }" ] && continue ;;
    "aside "*)
      mkdir "$d/events/$session $note" && echo "$note" >>"$d/journal" && words=${words:+$words\\n\\n}$reply
      continue
      ;;
    "once "*) mkdir "$d/events/$session aside ${note#once }" || continue ;;
    ?*) echo "$note" >>"$d/journal" || return 0 ;;
    esac
    printf '%s' "$reply"
    return 0
  done
  [ -z "$words" ] || printf '{"hookSpecificOutput":{"hookEventName":"%s","additionalContext":"%s"}}' "$e" "$words"
} <"$d/verdict.$e"
