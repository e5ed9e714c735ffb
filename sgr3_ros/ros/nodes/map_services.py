"""The services that ask and correct a map."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from sgr3_ros.api import Answer, SceneMap
from sgr3_ros.core.errors import InputError
from sgr3_ros.graph.edit_requests import read_request
from sgr3_ros.query.search.keeping import keep, phrase_of
from sgr3_ros.ros.graph_messages import attribute_messages, match_message
from sgr3_ros.runtime.corrections import Apply, carry_out
from sgr3_ros.srv import Correct, Edit, Find, Move, Query, Search
from sgr3_ros.viz.answers import answer_json

Serve = Callable[[Any, str, Callable[[Any, Any], str]], None]


class MapServices:
    """Each call comes on a thread of its own. `apply` hands an edit to the working thread."""

    def __init__(
        self,
        serve: Serve,
        scene: Callable[[], SceneMap],
        apply: Apply,
        now: Callable[[], Any],
    ) -> None:
        self._scene, self._apply, self._now = scene, apply, now
        serve(Query, "query", self._query)
        serve(Find, "find", self._find)
        serve(Edit, "edit", self._edit)
        serve(Correct, "correct", self._correct)
        serve(Search, "search", self._search)
        serve(Move, "move", self._move)

    def _query(self, request: Any, response: Any) -> str:
        answer = self._scene().query(request.text, request.limit)
        later = {"status": answer.status, "understood_as": answer.understood_as}
        later |= {"unsure": ",".join(map(str, answer.unsure))} if answer.unsure else {}
        response.attributes = attribute_messages([*later.items(), ("count", str(answer.count))])
        return self._fill(response, answer)

    def _find(self, request: Any, response: Any) -> str:
        if bool(request.query) == bool(request.text):
            raise InputError("Give either `query`, in JSON, or `text`, in English.")
        scene = self._scene()
        ask = scene.find if request.query else scene.query
        origin = list(request.origin) or None
        answer = ask(request.query or request.text, request.limit, origin=origin)
        response.status, response.understood_as = answer.status, answer.understood_as
        response.count, response.answer = answer.count, answer_json(answer)
        return self._fill(response, answer)

    def _search(self, request: Any, response: Any) -> str:
        def edit(fields: Mapping[str, Any]) -> tuple[str, int | None]:
            outcome = carry_out(read_request(fields), self._scene().graph, self._apply)
            return outcome.message, outcome.object

        answer = self._scene().search(request.words)
        if request.add:
            answer = keep(answer, phrase_of(request.words), edit, lambda: self._scene().graph)
        response.status = answer.status
        return self._fill(response, answer)

    def _fill(self, response: Any, answer: Answer) -> str:
        response.header.stamp = self._now()
        response.header.frame_id = answer.frame_id or ""
        response.map_id, response.revision = answer.map_id, answer.revision
        response.matches = list(map(match_message, answer.matches))
        return answer.note

    def _edit(self, request: Any, response: Any) -> str:
        return self._carry_out(request, response, other=request.into)

    def _correct(self, request: Any, response: Any) -> str:
        fields = {name: getattr(request, name) for name in ("other", "edit", "revision")}
        lists = {"keyframes": list(map(int, request.keyframes)), "box": list(request.box)}
        return self._carry_out(request, response, **fields, **lists)

    def _move(self, request: Any, response: Any) -> str:
        position = [request.position.x, request.position.y, request.position.z]
        more = {"action": "move", "position": position, "revision": request.revision}
        return self._carry_out(request, response, **more)

    def _carry_out(self, request: Any, response: Any, **more: Any) -> str:
        common = {"action", "target", "id", "label", "map_id"} & {*dir(request)}
        wanted = read_request({name: getattr(request, name) for name in common} | more)
        outcome = carry_out(wanted, self._scene().graph, self._apply)
        response.revision = outcome.revision
        if outcome.object is not None:
            response.attributes = attribute_messages([("object_id", str(outcome.object))])
        return outcome.message
