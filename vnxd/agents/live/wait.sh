# Sourced in place of hook.sh for a request that vnxd can answer. It waits for one line on a pipe that is named
# after its event: the reply, or nothing for no decision. So an answer can reach no other request.
name=$e.$$
while [ -e "$d/events/$name" ]; do name=$name+; done
reply=$(. "$d/hook.sh")
pipe=$d/waiting/$name
if [ -z "$reply" ] && [ -s "$d/events/$name" ] && mkfifo -m 600 "$pipe"; then
  exec 3<>"$pipe"
  # A subagent's dialog is held back until this hook ends, so its hook waits only while the daemon runs.
  if grep -qE '"agent_(id|type)": ?"' "$d/events/$name"; then
    (
      read -r pid _ <"$d/verdict.$e"
      while kill -0 "$pid" && kill -0 $$ && [ -p "$pipe" ]; do sleep 1; done
      echo >&3
    ) >/dev/null &
  fi
  read -r reply <&3
  rm -f "$pipe"
fi
printf '%s' "$reply"
