import { createRequire } from "node:module";

// ./dev installs the packages outside the checkout, and only `require` follows NODE_PATH.
const js = createRequire(import.meta.url)("@eslint/js");

// tsc checks for undefined names, and knows the globals.
export default [js.configs.recommended, { rules: { eqeqeq: "error", "no-undef": "off", "prefer-const": "error" } }];
