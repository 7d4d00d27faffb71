/// Chooses, chunk by chunk, the compression level that moves the most content per second. The sender asks
/// `nextLevel` before each chunk and calls `record` after it. It does no I/O and reads no clock.
///
/// A level's throughput is limited by the compressor's speed and by how fast the link carries its output. The
/// governor measures both and moves toward the best level, which on a fast link is no compression at all.
package struct CompressionGovernor: Sendable {
  /// The length of one sample.
  private static let window: Duration = .milliseconds(50)
  /// The bytes after which a slow link has filled the socket's buffers, although it drains them meanwhile.
  /// A link that was never full counts as fast only after this much.
  private static let bufferedBytes: Int = 1400 << 10
  /// About how many times as long each level takes as the level below it.
  private static let effortPerStep: Double = 2
  /// The link speed, in bytes a second, above which compressing is not worth its time.
  private static let fastLink: Double = 250e6
  /// How long the measurement of a level stays valid. It expires because the content changes.
  private static let measureLifetime: Duration = .seconds(4)
  /// The most chunks that are sent uncompressed after a chunk that did not shrink.
  private static let longestSkip: Int = 16

  /// The sizes and the compression time of one chunk that was sent.
  package struct Chunk {
    let contentBytes: Int
    let wireBytes: Int
    let level: Int?
    /// The time spent compressing the chunk, or its share of the time if several were compressed at once.
    let compressing: Duration
    /// Whether the chunk began a compression stream. Such a chunk is slower and shrinks less, so it is not
    /// measured.
    let lackedHistory: Bool

    package init(
      contentBytes: Int, wireBytes: Int, level: Int? = nil, compressing: Duration = .zero,
      lackedHistory: Bool = false
    ) {
      self.contentBytes = contentBytes
      self.wireBytes = wireBytes
      self.level = level
      self.compressing = compressing
      self.lackedHistory = lackedHistory
    }
  }

  private struct Sample {
    let began: Duration
    let congestedBefore: Duration
    var wireBytes: Int = 0
    var unshrunkBytes: Int = 0
    /// The total input size, output size and compression time of the chunks that shrank at the current level.
    var shrunk: (from: Int, to: Int, time: Duration) = (0, 0, .zero)
  }

  private struct Measure {
    /// The compressor's speed, in content bytes a second.
    let speed: Double
    /// The compression ratio: content bytes for each byte on the wire.
    let factor: Double
    let time: Duration
  }

  private let levels: [Int]
  private let mayStop: Bool
  /// The current level as an index into `levels`, or -1 while compression is off.
  private var step: Int = 1
  private var measures: [Int: Measure] = [:]
  /// The link's estimated speed in bytes a second. It is nil until the link has been full, and once the link
  /// seems faster than `fastLink`.
  private var linkRate: Double?
  private var sentBytes: Int = 0
  private var hasFilledBuffers: Bool = false
  private var chunksToSkip: Int = 0
  private var nextSkip: Int = 1
  private var sample = Sample(began: .zero, congestedBefore: .zero)

  /// Creates a governor for at least two `levels`, in ascending order of effort. `mayStop` allows it to turn
  /// compression off. The times passed to `record` count from this moment.
  package init(levels: [Int], mayStop: Bool) {
    self.levels = levels
    self.mayStop = mayStop
  }

  /// Returns the level for the next chunk, or nil to send the chunk uncompressed.
  package mutating func nextLevel() -> Int? {
    guard chunksToSkip == 0 else {
      chunksToSkip -= 1
      return nil
    }
    return step < 0 ? nil : levels[step]
  }

  /// Records a chunk that was sent. `congested` is the total time for which the socket has been full.
  package mutating func record(_ chunk: Chunk, now: Duration, congested: Duration) {
    if chunk.wireBytes >= chunk.contentBytes {
      sample.unshrunkBytes += chunk.contentBytes
      if chunk.level != nil {
        chunksToSkip = nextSkip
        nextSkip = min(nextSkip * 2, Self.longestSkip)
      }
    } else {
      chunksToSkip = 0
      nextSkip = 1
      if step >= 0, chunk.level == levels[step], !chunk.lackedHistory {
        sample.shrunk.from += chunk.contentBytes
        sample.shrunk.to += chunk.wireBytes
        sample.shrunk.time += chunk.compressing
      }
    }
    sample.wireBytes += chunk.wireBytes
    sentBytes += chunk.wireBytes
    if !hasFilledBuffers, congested > .zero {
      // The bytes sent so far only filled buffers and would make the link seem fast, so the sample restarts.
      hasFilledBuffers = true
      sample = Sample(
        began: now, congestedBefore: congested, unshrunkBytes: sample.unshrunkBytes, shrunk: sample.shrunk)
      return
    }
    let elapsed: Duration = now - sample.began
    let fullness: Double = (congested - sample.congestedBefore) / max(elapsed, Self.window)
    let isPastBuffers: Bool = sentBytes >= Self.bufferedBytes
    guard elapsed >= Self.window || (!hasFilledBuffers && isPastBuffers && step >= 0) else {
      return
    }
    measureLink(
      rate: Double(sample.wireBytes) / (max(elapsed, .microseconds(1)) / .seconds(1)), fullness: fullness)
    if isPastBuffers || linkRate != nil { climb(now: now) }
    sample = Sample(began: now, congestedBefore: congested)
  }

  /// Updates `linkRate` from one sample. `fullness` is the fraction of the sample's time for which the socket
  /// was full.
  private mutating func measureLink(rate: Double, fullness: Double) {
    if fullness > 0.5 {
      linkRate = ((linkRate ?? rate) + rate) / 2
    } else if let known = linkRate {
      // A link with room to spare may have become faster. Raising the estimate leads to filling the link,
      // which reveals its real speed.
      let guess: Double = max(known * (fullness < 0.1 ? 1.03 : 1), rate)
      linkRate = guess < Self.fastLink ? guess : nil
    }
  }

  /// Moves `step` up while the compressor has time to spare, and down if it cannot keep the link full.
  private mutating func climb(now: Duration) {
    guard let linkRate, linkRate < Self.fastLink else {
      step = mayStop ? -1 : 0
      return
    }
    // Data that does not shrink gives no valid measurement of a level.
    guard step < 0 || sample.shrunk.from > sample.unshrunkBytes else { return }
    measures = measures.filter { now - $0.value.time < Self.measureLifetime }
    if step >= 0 {
      let speed =
        Double(sample.shrunk.from) / (max(sample.shrunk.time, .microseconds(1)) / .seconds(1))
      let factor = Double(sample.shrunk.from) / Double(max(sample.shrunk.to, 1))
      measures[step] = Measure(
        speed: ((measures[step]?.speed ?? speed) + speed) / 2, factor: factor, time: now)
    }
    func throughput(_ step: Int) -> Double? {
      if step < 0 { return linkRate }
      return measures[step].map { min($0.speed, linkRate * $0.factor) }
    }
    guard let present = throughput(step) else { return }
    // The headroom is how many times over the compressor could fill the link. It decides whether to try a
    // level that has not been measured.
    var headroom: Double = measures[step].map { $0.speed / (linkRate * $0.factor) } ?? Self.effortPerStep
    func isBetter(_ step: Int, ifUnmeasured guess: Bool) -> Bool {
      guard let other = throughput(step) else { return guess }
      return other > present * 1.02
    }
    // A level that keeps the link full is never lowered. Its first chunks shrink less than a lower level's
    // did, but only because each change of level starts a stream without history.
    guard headroom >= 1 else {
      if step > (mayStop ? -1 : 0), isBetter(step - 1, ifUnmeasured: true) { step -= 1 }
      return
    }
    while step + 1 < levels.count, isBetter(step + 1, ifUnmeasured: headroom >= Self.effortPerStep) {
      step += 1
      headroom /= Self.effortPerStep
      if measures[step] != nil { return }
    }
  }
}
