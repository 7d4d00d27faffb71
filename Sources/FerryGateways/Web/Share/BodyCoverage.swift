/// Works out whether a browser has the whole of one response body, over any number of requests. Their ranges
/// may overlap and run side by side, as those of Android's Chrome do. Shares and sends to a visitor both use
/// it, and it does no I/O.
struct BodyCoverage {
  /// The most separate ranges that are remembered. Ranges that touch count as one.
  static let maxPieces: Int = 4096

  /// The bytes that were sent since the browser last started from the beginning.
  private var sent = RangeSet<Int64>()
  /// The bytes that the browser is taken to have.
  private var received = RangeSet<Int64>()
  private(set) var isComplete: Bool = false

  /// The progress to show. A byte that several requests asked for counts once.
  var bytesSent: Int64 { sent.ranges.reduce(0) { $0 + $1.upperBound - $1.lowerBound } }

  /// Records the start of a request. A request for the rest of a body counts the earlier bytes only if they
  /// were sent from here.
  mutating func begin(_ range: Range<Int64>) { if range.lowerBound == 0 { sent = RangeSet() } }

  mutating func advance(_ range: Range<Int64>, to position: Int64) {
    Self.add(range.lowerBound..<max(range.lowerBound, position), to: &sent)
  }

  /// Records the outcome of a request for `range` out of a body of `length` bytes.
  ///
  /// A request that stopped covers the bytes that it sent, except the body's last byte. A browser resumes from
  /// the last byte that it has, so the body is complete only once some request is acknowledged up to the end.
  mutating func record(_ ending: DownloadProgress.Ending, of range: Range<Int64>, length: Int64) {
    switch ending {
    case .failed:
      return
    case .stopped(let position):
      // An empty body has no last byte to leave out.
      guard length > 0 else { return }
      Self.add(range.lowerBound..<max(range.lowerBound, min(position, length - 1)), to: &received)
    case .acknowledged:
      Self.add(range, to: &received)
    }
    isComplete = isComplete || RangeSet(0..<length).isSubset(of: received)
  }

  /// Adds `range` to `pieces`. Beyond the limit the smallest piece is forgotten, which can only delay completion.
  private static func add(_ range: Range<Int64>, to pieces: inout RangeSet<Int64>) {
    pieces.insert(contentsOf: range)
    guard pieces.ranges.count > maxPieces,
      let smallest = pieces.ranges.min(by: { $0.upperBound - $0.lowerBound < $1.upperBound - $1.lowerBound })
    else { return }
    pieces.remove(contentsOf: smallest)
  }
}
