// Calls a function with each list of arguments, and prints the answers as one line of JSON.

const request = JSON.parse(process.argv[1]);
const loaded = await import(`${process.cwd()}/${request.module}`);
const target = loaded[request.function] ?? loaded.default[request.function];
const answers = [];
for (const call of request.calls) {
  try {
    let [first, ...rest] = call.arguments;
    for (let round = 0; round < call.times; round++) first = await target(first, ...rest);
    answers.push({ value: first ?? null });
  } catch (error) {
    answers.push({ error: String(error) });
  }
}
console.log(`\n${request.mark}${JSON.stringify(answers)}`);
