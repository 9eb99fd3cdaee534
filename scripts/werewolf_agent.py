"""A minimal agent for `divlab werewolf serve`, on the contest's own client. It plays until the server has gone.

pip install aiwolf-nlp-common
python scripts/werewolf_agent.py ws://127.0.0.1:8080/ws myteam1

The token, if the server wants one, comes from WEREWOLF_TOKEN. The tests use --fault.
"""

import argparse
import json
import os
import time

from aiwolf_nlp_common.client import Client
from aiwolf_nlp_common.packet import Info, Request, Status

REMARKS = ["Good morning, all.", "@{other} what is your role?", "I will vote for {other}."]


def others(info: Info) -> list[str]:
    return [name for name, status in info.status_map.items() if status == Status.ALIVE and name != info.agent]


def play(client: Client, name: str, fault: str | None) -> None:
    """One game. At its end, prints what the agent was told."""
    heard, roles_before_the_end = 0, set[str]()
    while True:
        packet = client.receive()
        info, heard = packet.info, heard + len(packet.talk_history or [])
        if packet.request == Request.NAME or info is None:
            client.send(name)
        elif packet.request == Request.FINISH:
            told = {"heard": heard, "known": len(roles_before_the_end), "revealed": len(info.role_map)}
            print(json.dumps(told), flush=True)
            return
        elif packet.request == Request.TALK and fault == "disconnect":
            raise SystemExit
        elif packet.request == Request.TALK and fault == "hang":
            time.sleep(3600)
        elif packet.request == Request.TALK and fault == "ignore-one":
            fault = None
        elif packet.request == Request.TALK:
            said = 4 - (info.remain_count or 0)
            client.send(REMARKS[said].format(other=others(info)[0]) if said in range(len(REMARKS)) else "Over")
        elif packet.request in (Request.VOTE, Request.DIVINE, Request.ATTACK):
            client.send(others(info)[0])
        roles_before_the_end |= set(info.role_map if info else [])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("url")
    parser.add_argument("name", help="without its trailing digits, this is the team")
    parser.add_argument("--fault", choices=["disconnect", "hang", "ignore-one"], help="at the first request to talk")
    arguments = parser.parse_args()
    while True:
        client = Client(arguments.url, os.environ.get("WEREWOLF_TOKEN"))
        try:
            client.connect()
            play(client, arguments.name, arguments.fault)
        except Exception as error:  # noqa: BLE001 (the client has no error type of its own for a closed server)
            print(f"{arguments.name} stops: {error!r}")
            return
        finally:
            client.close()


if __name__ == "__main__":
    main()
