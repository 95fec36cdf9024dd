/** For 95% confidence. */
const Z = 1.959964;
const SIGNIFICANCE = 0.05;

/** Wilson's interval for a rate of success. Unlike the textbook one, it holds for few tasks, and at 0% and 100%. */
export function intervalOf(solved: number, attempted: number): [number, number] {
  if (attempted === 0) return [0, 1];
  const centre = (solved + Z ** 2 / 2) / (attempted + Z ** 2);
  const half =
    (Z / (attempted + Z ** 2)) * Math.sqrt((solved * (attempted - solved)) / attempted + Z ** 2 / 4);
  return [solved === 0 ? 0 : centre - half, solved === attempted ? 1 : centre + half];
}

/**
 * McNemar's exact test: how often two equally good familiars would differ at least this much. Only the tasks that one solved and
 * the other did not say anything about that.
 */
export function chanceOf(onlyFirst: number, onlySecond: number): number {
  const differing = onlyFirst + onlySecond;
  let sum = 0;
  // As a logarithm, since 2 to the power of -1,075 is 0.
  let term = -differing * Math.LN2;
  for (let wins = 0; wins <= Math.min(onlyFirst, onlySecond); wins += 1) {
    sum += Math.exp(term);
    term += Math.log((differing - wins) / (wins + 1));
  }
  return Math.min(2 * sum, 1);
}

/** Which of several comparisons are more than chance, by Holm's method. Among many, some would otherwise seem so by chance. */
export function areSignificant(chances: number[]): boolean[] {
  const sorted = chances.toSorted((a, b) => a - b);
  const firstFailing = sorted.find((chance, index) => chance * (sorted.length - index) > SIGNIFICANCE);
  return chances.map((chance) => firstFailing === undefined || chance < firstFailing);
}

export function median(values: number[]): number | null {
  const sorted = values.toSorted((a, b) => a - b);
  const [low, high] = [sorted[(sorted.length - 1) >> 1], sorted[sorted.length >> 1]];
  return low === undefined || high === undefined ? null : (low + high) / 2;
}
