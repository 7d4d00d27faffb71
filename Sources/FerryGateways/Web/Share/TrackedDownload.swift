import FerryKit
import NearbyPlatformHTTP
import NearbyResources

/// The response body for one range of a `Download`. It obeys the transfer's pause and cancel and the rate
/// limit, and reports its progress. `DownloadEndpoints` creates it, and the HTTP server calls it on the
/// connection's thread only.
final class TrackedDownload: HTTPBodySource {
  private let content: any Download
  private let range: Range<Int64>
  private let request: HTTPRequest
  private let progress: DownloadProgress
  private let limit: RateLimit?
  private var position: Int64 = 0
  /// The error that a read threw. It stays nil if the download was cancelled or the client disconnected.
  private var failure: (any Error)?

  init(
    _ content: any Download, range: Range<Int64>, request: HTTPRequest, progress: DownloadProgress,
    limit: RateLimit?
  ) {
    self.content = content
    self.range = range
    self.request = request
    self.progress = progress
    self.limit = limit
  }

  func read(into buffer: UnsafeMutableRawBufferPointer) throws -> Int {
    do {
      // Skipping part of a ZIP archive reads the files, which can take long, so it stops if the client
      // leaves.
      while position < range.lowerBound {
        guard !request.isAbandoned else { throw CancellationError() }
        position += try content.skip(range.lowerBound - position)
      }
      let wanted = Int(min(Int64(buffer.count), range.upperBound - position))
      let count: Int = try Throttle(transfer: progress.transfer, limit: limit).allow(
        wanted, block: request.wait)
      guard !progress.transfer.isCancelled else { throw CancellationError() }
      let filled: Int = try content.read(into: .init(rebasing: buffer[..<count]))
      position += Int64(filled)
      progress.advance(position)
      return filled
    } catch {
      failure = error is CancellationError ? nil : error
      throw error
    }
  }

  func close(isComplete: Bool) {
    if isComplete && request.waitUntilAcknowledged() {
      progress.end(.acknowledged)
    } else if let failure {
      progress.end(.failed(failure))
    } else {
      progress.end(.stopped(at: position))
    }
  }
}
