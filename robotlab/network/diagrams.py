"""A pipeline as text, Mermaid and DOT."""

from robotlab.network.pipeline import Node, Pipeline


def visualize(name: str, pipeline: Pipeline) -> str:
    lines = [name]
    for index, task in enumerate(pipeline.order, 1):
        branch = "`-" if index == len(pipeline) else "|-"
        after = pipeline[task].depends_on
        arrow = f" <- {', '.join(after)}" if after else ""
        lines.append(f"{branch} {task}{_marks(pipeline[task])}{arrow}")
    return "\n".join(lines)


def execution_plan(name: str, pipeline: Pipeline) -> str:
    lines = [f"Execution plan for {name}. Each task starts when its own dependencies finish."]
    for number, stage in enumerate(pipeline.stages, 1):
        lines.append(f"{number}. " + ", ".join(task + _marks(pipeline[task]) for task in stage))
    return "\n".join(lines)


def to_mermaid(pipeline: Pipeline) -> str:
    # Numbered ids, because a task may be called "end" or hold any character.
    ids = {task: f"t{index}" for index, task in enumerate(pipeline)}
    lines = ["graph TD"]
    for task, node in pipeline.items():
        label = "".join(c if c.isalnum() or c in " _-." else f"#{ord(c)};" for c in task)
        lines.append(
            f'    {ids[task]}{{"{label}"}}' if node.gate else f'    {ids[task]}["{label}"]'
        )
        if node.optional:
            lines.append(f"    style {ids[task]} stroke-dasharray: 4")
        lines += [f"    {ids[dependency]} --> {ids[task]}" for dependency in node.depends_on]
    return "\n".join(lines)


def to_dot(name: str, pipeline: Pipeline) -> str:
    lines = [f"digraph {_quoted(name)} {{"]
    for task, node in pipeline.items():
        shape = "diamond" if node.gate else "box"
        lines.append(f"  {_quoted(task)} [shape={shape}{', style=dashed' * node.optional}];")
        lines += [f"  {_quoted(dependency)} -> {_quoted(task)};" for dependency in node.depends_on]
    return "\n".join([*lines, "}"])


def _marks(node: Node) -> str:
    marks = ["approval"] * node.gate + ["optional"] * node.optional + ["any"] * (node.join == "any")
    return f" ({', '.join(marks)})" if marks else ""


def _quoted(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'
