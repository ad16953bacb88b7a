import ast
from pathlib import Path

import paragen_lite

ORDER = "errors cache text batches data regions video topics decoding consensus toms rtt_gan metrics training experiments benchmark plots describing course cli".split()


def test_imports_point_up_the_flow_of_data_only():
    package = Path(paragen_lite.__file__).parent
    for path in package.rglob("*.py"):
        layer = path.relative_to(package).parts[0].removesuffix(".py")
        if layer.startswith("__"):
            continue
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("paragen_lite"):
                for name in node.names:
                    imported = f"{node.module}.{name.name}".split(".")[1]
                    assert ORDER.index(imported) <= ORDER.index(layer), f"{path} imports {imported}"
