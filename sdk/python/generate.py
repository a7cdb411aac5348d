"""Generates the messages and the typed list of RPCs whenever the package is built, so that they cannot go stale."""

import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from google.protobuf.descriptor_pb2 import FileDescriptorProto, FileDescriptorSet
from hatchling.builders.hooks.plugin.interface import BuildHookInterface

PROTOS = Path(__file__).resolve().parents[2] / "proto"
PACKAGE = Path(__file__).resolve().parent / "src" / "inventoryd"

HEADER = """\
# Generated from inventory.proto. Do not edit.

from collections.abc import AsyncGenerator, Generator

from . import pb
from ._asyncio import AsyncCaller
from ._blocking import BlockingCaller
"""

CLASS = '''

class {name}({base}):
    """Every RPC, with the retries that are safe for it."""
'''

METHOD = """
    {define} {name}(self, request: pb.{request}) -> {returns}:
        {doc!r}
        return {call}(request, pb.{request}, pb.{response})
"""


class Generate(BuildHookInterface):  # type: ignore[type-arg]  # Its parameters differ between versions.
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if Path(self.root, "PKG-INFO").exists():  # A source archive has the generated code, and not the proto.
            return
        with tempfile.TemporaryDirectory() as out:
            outputs = [f"--python_out={out}", f"--mypy_out=quiet:{out}", f"--descriptor_set_out={out}/set"]
            protoc = [sys.executable, "-m", "grpc_tools.protoc", f"-I{PROTOS}", "--include_source_info"]
            subprocess.run([*protoc, *outputs, "inventory/v1/inventory.proto"], check=True)
            # pickle finds a message's class by this name.
            code = Path(out, "inventory/v1/inventory_pb2.py").read_text("utf-8")
            (PACKAGE / "pb.py").write_text(code.replace("'inventory.v1.inventory_pb2'", "'inventoryd.pb'"), "utf-8")
            shutil.copy(Path(out, "inventory/v1/inventory_pb2.pyi"), PACKAGE / "pb.pyi")
            file = FileDescriptorSet.FromString(Path(out, "set").read_bytes()).file[0]
        (PACKAGE / "_api.py").write_text(HEADER + api(file, blocking=True) + api(file, blocking=False), "utf-8")


def api(file: FileDescriptorProto, *, blocking: bool) -> str:
    comments = {tuple(place.path): place.leading_comments for place in file.source_code_info.location}
    text = (
        CLASS.format(name="Api", base="BlockingCaller")
        if blocking
        else CLASS.format(name="AsyncApi", base="AsyncCaller")
    )
    for index, method in enumerate(file.service[0].method):
        request, response = (name.rpartition(".")[2] for name in (method.input_type, method.output_type))
        if method.server_streaming:
            iterator = f"Generator[pb.{response}, None, None]" if blocking else f"AsyncGenerator[pb.{response}, None]"
            define, call, returns = "def", "self._stream", iterator
        elif blocking:
            define, call, returns = "def", "self._unary", f"pb.{response}"
        else:
            define, call, returns = "async def", "await self._unary", f"pb.{response}"
        path = (file.SERVICE_FIELD_NUMBER, 0, file.service[0].METHOD_FIELD_NUMBER, index)
        name, doc = re.sub(r"\B(?=[A-Z])", "_", method.name).lower(), " ".join(comments.get(path, "").split())
        text += METHOD.format(
            define=define, name=name, request=request, response=response, returns=returns, doc=doc, call=call
        )
    return text
