/// Returns the candidate that `word` is most likely a misspelling or the start of, or nil if none is close.
/// Letter case is ignored.
package func closestMatch(to word: String, among candidates: [String]) -> String? {
  let typed: [Character] = Array(word.lowercased())
  // Short words are allowed fewer edits, or they would match almost anything.
  let allowance: Int =
    switch typed.count {
    case ..<3: 0
    case ..<6: 1
    default: 2
    }
  let near: [(candidate: String, distance: Int)] = candidates.compactMap { candidate in
    let known: [Character] = Array(candidate.lowercased())
    if abs(known.count - typed.count) <= allowance {
      let distance: Int = editDistance(typed, known)
      if distance <= allowance { return (candidate, distance) }
    }
    // A candidate that only starts with the word ranks below every misspelling.
    return typed.count >= 2 && known.starts(with: typed) ? (candidate, allowance + 1) : nil
  }
  return near.min { $0.distance < $1.distance }?.candidate
}

/// Returns the number of insertions, deletions, replacements and swaps of adjacent characters that turn
/// `first` into `second`.
private func editDistance(_ first: [Character], _ second: [Character]) -> Int {
  var beforeLast: [Int] = []
  var last: [Int] = Array(0...second.count)
  for (row, letter) in first.enumerated() {
    var current: [Int] = [row + 1]
    for (column, other) in second.enumerated() {
      var cost: Int = min(last[column] + (letter == other ? 0 : 1), last[column + 1] + 1, current[column] + 1)
      if row > 0, column > 0, letter == second[column - 1], other == first[row - 1] {
        cost = min(cost, beforeLast[column - 1] + 1)
      }
      current.append(cost)
    }
    beforeLast = last
    last = current
  }
  return last[second.count]
}
