"""A map of the scripted world that is made, corrected and dropped as the commands do it."""

from contextlib import closing
from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation
from support.world import world_settings

from sgr3_ros.core.errors import Sgr3Error
from sgr3_ros.graph.graph_json import read_graph
from sgr3_ros.runtime.keeper import Keeper
from sgr3_ros.runtime.offline import Pipeline


def elsewhere(degrees=70, shift=(5, 0, -3)):
    origin = np.eye(4)
    origin[:3, :3] = Rotation.from_euler("y", degrees, degrees=True).as_matrix()
    origin[:3, 3] = shift
    return origin


class Days:
    """Also the generator, for all the recordings that it has been given."""

    def __init__(self, folder):
        self.folder, self.recordings = folder, {}
        self.settings = world_settings(
            keyframes__threshold=1, windows__size=1, generation__outage_s=0.001
        )

    def record(self, name, world, *steps):
        world.seconds = 0
        frames = [world.frame(step) for step in steps]
        numbered = [replace(frame, index=n, source=name) for n, frame in enumerate(frames)]
        self.recordings[name] = world, numbered, [frame.index for frame in frames]

    def observe(self, window, known):
        world, _, numbers = self.recordings[window.keyframes[0].source]
        own = tuple(replace(k, index=numbers[k.index]) for k in window.keyframes)
        return world.observe(replace(window, keyframes=own), known)

    def map(self, name, world=None, *steps, again=False):
        """As `sgr3 run`. Without a world, it is the recording of that name once more."""
        if world:
            self.record(name, world, *steps)
        with closing(Pipeline(self.settings, self.folder, self)) as pipeline:
            resume = pipeline.mapper.resume(name, again=again)
            list(pipeline.catch_up(resume))
            for frame in (
                () if resume.finished else pipeline.unmapped(self.recordings[name][1], resume)
            ):
                pipeline.add(frame)
            pipeline.finish(resume.session)
            if missing := pipeline.mapper.missing(resume.session):
                raise Sgr3Error(missing)
        return self._checked(pipeline.graph)

    def keeper(self):
        return Keeper(self.settings, self.folder)

    def keep(self, command, *, checked=True):
        with closing(self.keeper()) as keeper:
            result = command(keeper)
        if checked:
            self._checked(keeper.graph)
        return result

    def edit(self, *edits):
        self.keep(lambda keeper: [keeper.edit(edit) for edit in edits])
        return read_graph(self.folder)

    def drop(self, number):
        self.keep(lambda keeper: keeper.drop_session(number))
        return read_graph(self.folder)

    def restore(self, number):
        self.keep(lambda keeper: keeper.restore_session(number))
        return read_graph(self.folder)

    def size(self):
        return sum(file.stat().st_size for file in self.folder.rglob("*") if file.is_file())

    def _checked(self, graph):
        """What was published is on disk, with each picture and no other."""
        assert read_graph(self.folder) == graph
        with closing(self.keeper()) as reopened:
            assert reopened.graph == graph
        pictures = {str(f.relative_to(self.folder)) for f in self.folder.glob("keyframes/[!.]*")}
        assert pictures == {keyframe.image for keyframe in graph.keyframes.values()}
        return graph


def content(graph):
    """What a map says, without the ids and times that depend on how often it was tried."""

    def thing(key):
        item = graph.objects[key]
        return (
            item.label,
            tuple(round(x * 4) for x in item.position or ()),
            "corrected" in item.attributes,
        )

    return (
        sorted(map(thing, graph.objects)),
        sorted(
            (thing(r.subject_id), r.predicate, thing(r.object_id)) for r in graph.relations.values()
        ),
        sorted((k.source, k.index) for k in graph.keyframes.values()),
        sorted(session.source for session in graph.sessions.values()),
    )
