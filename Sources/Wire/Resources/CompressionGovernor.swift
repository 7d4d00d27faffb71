/// Chooses, chunk by chunk, the compression level that moves the most content per second.
///
/// While the link is the bottleneck the level rises until the compressor is about half busy. While it is
/// not, the level falls, and compression stops unless it has proved faster than the bare link.
package struct CompressionGovernor: Sendable {
  private static let window: Duration = .milliseconds(30)
  /// Bytes a second above which no codec keeps up on one core.
  private static let fastLink: Double = 250e6
  private static let longestSkip: Int = 16

  private let levels: [Int]
  private let mayStop: Bool
  /// An index into `levels`, or -1 when stopped.
  private var step: Int
  /// Bytes a second, as last seen while the link was full.
  private var linkRate: Double = .infinity
  private var chunksToSkip: Int = 0
  private var nextSkip: Int = 1
  private var sample: Sample = Sample(began: .zero, congestedBefore: .zero)

  private struct Sample {
    let began: Duration
    let congestedBefore: Duration
    var contentBytes: Int = 0
    var compressedContentBytes: Int = 0
    var wireBytes: Int = 0
    var compressing: Duration = .zero
  }

  /// `levels` ascends in effort and has at least two. Times passed later count from this moment.
  package init(levels: [Int], mayStop: Bool) {
    self.levels = levels
    self.mayStop = mayStop
    step = 1
  }

  /// The level for the next chunk, or nil to send it as it is.
  package var level: Int? { step < 0 || chunksToSkip > 0 ? nil : levels[step] }

  /// Reports a chunk that was sent at `level`. `congested` is the total time the link has been full.
  package mutating func record(
    contentBytes: Int, wireBytes: Int, compressing: Duration, now: Duration, congested: Duration
  ) {
    if level == nil {
      chunksToSkip = max(chunksToSkip - 1, 0)
    } else if wireBytes < contentBytes {
      nextSkip = 1
      sample.compressedContentBytes += contentBytes
    } else {
      chunksToSkip = nextSkip
      nextSkip = min(nextSkip * 2, Self.longestSkip)
    }
    sample.contentBytes += contentBytes
    sample.wireBytes += wireBytes
    sample.compressing += compressing
    guard now - sample.began >= Self.window else { return }
    adjust(elapsed: now - sample.began, congested: congested - sample.congestedBefore)
    sample = Sample(began: now, congestedBefore: congested)
  }

  private mutating func adjust(elapsed: Duration, congested: Duration) {
    let seconds: Double = elapsed / .seconds(1)
    let fullness: Double = congested / elapsed
    let isLinkBound: Bool = fullness > 0.5
    if isLinkBound { linkRate = Double(sample.wireBytes) / seconds }
    guard step >= 0 else {
      if isLinkBound && linkRate < Self.fastLink { step = 0 } else { linkRate = .infinity }
      return
    }
    // Data that does not shrink says nothing about what a level costs.
    guard sample.compressedContentBytes * 2 > sample.contentBytes else { return }
    let busy: Double = sample.compressing / elapsed
    if isLinkBound && busy < 0.55 {
      step = min(step + 1, levels.count - 1)
    } else if fullness < 0.2 || busy > 0.9 {
      let isGaining: Bool = Double(sample.contentBytes) / seconds > linkRate
      step = mayStop && !isGaining && (step == 0 || linkRate.isInfinite) ? -1 : max(step - 1, 0)
    }
  }
}
