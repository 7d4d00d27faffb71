/// Chooses, chunk by chunk, the compression level that moves the most content per second.
///
/// A level moves the lesser of what it can compress and what the link can carry of its output. The governor
/// measures both and climbs towards the best, which on a fast link is no compression at all.
package struct CompressionGovernor: Sendable {
  private static let window: Duration = .milliseconds(50)
  /// Socket buffers take this much at once on any link, so until then a link does not show its speed.
  private static let bufferedBytes: Int = 1 << 20
  /// Bytes a second above which no codec is worth its time.
  private static let fastLink: Double = 250e6
  /// Content changes, so what was measured of another level is trusted only this long.
  private static let memory: Duration = .seconds(4)
  private static let longestSkip: Int = 16

  /// What became of one chunk.
  package struct Chunk {
    let contentBytes: Int
    let wireBytes: Int
    let level: Int?
    /// Its share of the time, if several chunks were compressed at once.
    let compressing: Duration
    /// The first chunk of a stream pays for its tables and has nothing to refer to, so it misleads.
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
    /// Of the chunks that shrank at the present level.
    var shrunk: (from: Int, to: Int, time: Duration) = (0, 0, .zero)
  }

  private struct Measure {
    /// Content bytes a second.
    let speed: Double
    /// Content bytes for each byte on the wire.
    let factor: Double
    let time: Duration
  }

  private let levels: [Int]
  private let mayStop: Bool
  /// An index into `levels`, or -1 when stopped.
  private var step: Int = 1
  private var measures: [Int: Measure] = [:]
  /// Bytes a second. Nil until the link has been seen full.
  private var linkRate: Double?
  private var sentBytes: Int = 0
  private var hasFilledBuffers: Bool = false
  private var chunksToSkip: Int = 0
  private var nextSkip: Int = 1
  private var sample = Sample(began: .zero, congestedBefore: .zero)

  /// `levels` ascends in effort and has at least two. Times passed later count from this moment.
  package init(levels: [Int], mayStop: Bool) {
    self.levels = levels
    self.mayStop = mayStop
  }

  /// The level for the next chunk, or nil to send it as it is.
  package mutating func nextLevel() -> Int? {
    guard chunksToSkip == 0 else {
      chunksToSkip -= 1
      return nil
    }
    return step < 0 ? nil : levels[step]
  }

  /// Reports a chunk that was sent. `congested` is the total time the link has been full.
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
      // What went so far sits in buffers, and would make the link look fast.
      hasFilledBuffers = true
      sample = Sample(
        began: now, congestedBefore: congested, unshrunkBytes: sample.unshrunkBytes, shrunk: sample.shrunk)
      return
    }
    let elapsed: Duration = now - sample.began
    let fullness: Double = (congested - sample.congestedBefore) / max(elapsed, Self.window)
    let isTelling: Bool = sentBytes >= Self.bufferedBytes
    guard elapsed >= Self.window || (!hasFilledBuffers && isTelling && step >= 0) else {
      return
    }
    measureLink(
      rate: Double(sample.wireBytes) / (max(elapsed, .microseconds(1)) / .seconds(1)), fullness: fullness)
    if isTelling || linkRate != nil { climb(now: now) }
    sample = Sample(began: now, congestedBefore: congested)
  }

  private mutating func measureLink(rate: Double, fullness: Double) {
    if fullness > 0.5 {
      linkRate = ((linkRate ?? rate) + rate) / 2
    } else if let known = linkRate {
      // A link with room to spare may have become faster. Assuming so leads to filling it, which tells.
      let guess: Double = max(known * (fullness < 0.1 ? 1.03 : 1), rate)
      linkRate = guess < Self.fastLink ? guess : nil
    }
  }

  private mutating func climb(now: Duration) {
    guard let linkRate, linkRate < Self.fastLink else {
      step = mayStop ? -1 : 0
      return
    }
    // Data that does not shrink says nothing about what a level costs.
    guard step < 0 || sample.shrunk.from > sample.unshrunkBytes else { return }
    measures = measures.filter { now - $0.value.time < Self.memory }
    if step >= 0 {
      let speed =
        Double(sample.shrunk.from) / (max(sample.shrunk.time, .microseconds(1)) / .seconds(1))
      let factor = Double(sample.shrunk.from) / Double(max(sample.shrunk.to, 1))
      measures[step] = Measure(
        speed: ((measures[step]?.speed ?? speed) + speed) / 2, factor: factor, time: now)
    }
    func yield(_ step: Int) -> Double? {
      step < 0 ? linkRate : measures[step].map { min($0.speed, linkRate * $0.factor) }
    }
    guard let present = yield(step) else { return }
    // How many times over the compressor could fill the link. A level not yet measured is tried on that alone.
    let headroom: Double = measures[step].map { $0.speed / (linkRate * $0.factor) } ?? .infinity
    if step + 1 < levels.count, yield(step + 1).map({ $0 > present * 1.02 }) ?? (headroom > 1.5) {
      step += 1
    } else if step > (mayStop ? -1 : 0), yield(step - 1).map({ $0 > present * 1.02 }) ?? (headroom < 1) {
      step -= 1
    }
  }
}
