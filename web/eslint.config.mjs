import js from "@eslint/js";

const readOnly = (names) => Object.fromEntries(names.split(" ").map((name) => [name, "readonly"]));

export default [
  js.configs.recommended,
  { rules: { "max-len": ["error", 120], "no-unused-vars": ["error", { argsIgnorePattern: "^_" }] } },
  {
    files: ["*.js"],
    languageOptions: {
      sourceType: "script",
      globals: readOnly("AbortSignal addEventListener devicePixelRatio document fetch getComputedStyle getSelection " +
        "HTMLElement innerHeight localStorage location matchMedia Path2D performance setTimeout uPlot"),
    },
  },
  { files: ["*.mjs"], languageOptions: { globals: readOnly("console process") } },
];
