"""Compiles a shape to bytecode for a register machine, so that XLA need not compile each scene.

The bytecode is a table with a row for each instruction. A row evaluates one primitive or operator
for a tile of rays, and combines the result with a register. Each row has a bounding box, so a tile
runs only the rows that it can hit. To the rest of the renderer, a `Table` is one more shape.

`building` drives the compiler: `flattening` separates a tree's structure from its arrays, `codegen`
plans rows from the structure, and `linking` fills them in from the arrays. At run time, `listing`
culls rows, `evaluation` interprets them, and `derivative` runs them in reverse.
"""
