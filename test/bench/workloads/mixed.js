// Recursion, objects, strings, sorting, JSON and exceptions.
function fib(n) { return n < 2 ? n : fib(n - 1) + fib(n - 2); }

var total = 0;
for (var round = 1; round <= 60; round++) {
    var words = [], counts = {}, seed = round;
    for (var i = 0; i < 5000; i++) {
        seed = seed * 16807 % 2147483647;
        words.push("w" + seed % 3001);
        counts[words[i]] = (counts[words[i]] || 0) + 1;
    }
    words.sort();
    total += fib(24) + words.join(" ").replace(/w1\d/g, "x").length + JSON.parse(JSON.stringify(counts))[words[0]];
    try { null.field; } catch (error) { total++; }
}
print(total);
