// Reports syntax errors, unknown properties and impossible values in the given style sheets.
/* eslint-env node */
"use strict";

const { lexer, find, parse, walk } = require("css-tree");
const { readFileSync } = require("fs");

// css-tree cannot tell what kind of value these give.
const opaqueFunctions = ["var", "env", "clamp", "min", "max"];

for (const file of process.argv.slice(2)) {
  const report = (line, message) => {
    console.error(`${file}:${line}: ${message}`);
    process.exitCode = 1;
  };
  const onParseError = error => report(error.line, error.message);
  walk(parse(readFileSync(file, "utf8"), { positions: true, onParseError }), node => {
    if (node.type !== "Declaration" || node.property.startsWith("--")) return;
    const isOpaque = find(node.value, part => part.type === "Function" && opaqueFunctions.includes(part.name));
    const error = isOpaque ? lexer.checkPropertyName(node.property) : lexer.matchDeclaration(node).error;
    if (error) report(node.loc.start.line, `${node.property}: ${error.rawMessage || error.message}`);
  });
}
