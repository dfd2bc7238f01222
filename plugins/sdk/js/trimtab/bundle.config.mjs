// For `jco componentize --bundle-config`, run in the plugin's folder.
//
// A component holds one bundled script, so a stack trace has only that script's lines. This appends a table of the
// author's file and line for each, which `exports.js` reads.

import { SourceMap } from "node:module";
import { dirname, relative, resolve } from "node:path";

function places({ code, map }) {
  const sourceMap = new SourceMap(JSON.parse(map.toString()));
  return code.split("\n").map((text, line) => {
    const { generatedLine, originalSource, originalLine } = sourceMap.findEntry(line, text.length);
    const isAuthors = generatedLine === line && !/^trimtab\/|node_modules\//.test(originalSource);
    return isAuthors ? `${originalSource}:${originalLine + 1}` : "";
  });
}

export default {
  external: [/^trimtab:plugin\//],
  output: {
    sourcemap: "hidden",
    sourcemapPathTransform: (source, mapFile) => relative(".", resolve(dirname(mapFile), source)),
  },
  plugins: [
    {
      name: "trimtab-places",
      generateBundle(_options, bundle) {
        for (const [name, file] of Object.entries(bundle)) {
          if (file.type === "chunk") file.code += `\nglobalThis.trimtabPlaces = ${JSON.stringify(places(file))};\n`;
          else if (name.endsWith(".map")) delete bundle[name];
        }
      },
    },
  ],
};
