// Has Tint, Chromium's WGSL compiler, make a pipeline of every kernel in a folder. Needs no GPU.
//
//     NODE_PATH=NODE_MODULES node tint.mjs FOLDER [FEATURE...]
//
// The device has WebGPU's default limits, and only the named features. NODE_MODULES holds Dawn's
// package `webgpu`.

import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { pathToFileURL } from "node:url";

// A valid module. Only a pipeline is held to the limit on workgroup memory.
const CONTROL = `
  var<workgroup> words: array<u32, 4097>;
  @compute @workgroup_size(1) fn main() { words[0] = 1; }`;

// What Tint says of a kernel, warnings included. Empty if all is well.
async function objections(device, code) {
  device.pushErrorScope("validation");
  device.pushErrorScope("internal");
  const module = device.createShaderModule({ code });
  device.createComputePipeline({ layout: "auto", compute: { module, entryPoint: "main" } });
  const errors = [await device.popErrorScope(), await device.popErrorScope()].filter(Boolean);
  const found = errors.length ? errors : (await module.getCompilationInfo()).messages;
  return Array.from(found, ({ message }) => message).join("\n");
}

const [folder, ...requiredFeatures] = process.argv.slice(2);
// Only `require` searches NODE_PATH.
const dawn = await import(pathToFileURL(createRequire(import.meta.url).resolve("webgpu")));
// A global, since the device does not keep it alive.
globalThis.gpu = dawn.create(["backend=null"]);
const device = await (await gpu.requestAdapter()).requestDevice({ requiredFeatures });
assert.match(await objections(device, CONTROL), /workgroup storage/);

const names = readdirSync(folder).filter((name) => name.endsWith(".wgsl"));
assert(names.length, `${folder} holds no kernel`);
let failed = 0;
for (const name of names) {
  const text = await objections(device, readFileSync(join(folder, name), "utf8"));
  if (text) {
    console.error(`${name}: ${text}`);
    failed++;
  }
}
console.log(`Tint made pipelines of ${names.length - failed} of ${names.length} kernels.`);
process.exit(failed ? 1 : 0);
