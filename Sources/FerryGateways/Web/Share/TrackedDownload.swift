import FerryKit
import NearbyPlatformHTTP
import NearbyResources

/// A range of a download as a response body, shown and steered like any outgoing transfer.
final class TrackedDownload: HTTPBodySource {
  private let content: any Download
  private let range: Range<Int64>
  private let request: HTTPRequest
  private let progress: DownloadProgress
  private let limit: RateLimit?
  private var position: Int64 = 0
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
    progress.end(
      isComplete && request.waitUntilAcknowledged()
        ? .acknowledged : failure.map { .failed($0) } ?? .stopped(at: position))
  }
}
