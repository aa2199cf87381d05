"""The schema. Importing this package puts every table in `SQLModel.metadata`.

Each table is a pair. The `…Row` class has the columns, and is the plain model that services read and change.
The `…Table` class adds the name, indexes and constraints, and is never instantiated: the ORM's change
tracking costs more than all the rest of a request.

No whole-table index starts with `workspace`. On a young table the planner rates one as highly as the primary
key, and would keep that plan while the table grew.
"""

import importlib
import pkgutil

for _module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_module.name}")
