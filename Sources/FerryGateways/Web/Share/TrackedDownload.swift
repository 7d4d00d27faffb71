import FerryKit
import NearbyPlatform
import NearbyPlatformHTTP
import NearbyResources

/// A range of a download as a response body, shown and steered like any outgoing transfer.
final class TrackedDownload: HTTPBodySource {
  private let content: any Download
  private let range: Range<Int64>
  private let request: HTTPRequest
  private let transfer: TrackedTransfer
  private let limit: RateLimit?
  private let tasks: TaskQueue
  private var position: Int64 = 0
  private var failure: (any Error)?

  init(
    _ content: any Download, range: Range<Int64>, request: HTTPRequest, transfer: TrackedTransfer,
    limit: RateLimit?, tasks: TaskQueue
  ) {
    self.content = content
    self.range = range
    self.request = request
    self.transfer = transfer
    self.limit = limit
    self.tasks = tasks
  }

  func read(into buffer: UnsafeMutableRawBufferPointer) throws -> Int {
    do {
      while position < range.lowerBound {
        guard !request.isAbandoned else { throw CancellationError() }
        position += try content.skip(range.lowerBound - position)
      }
      let wanted: Int = Int(min(Int64(buffer.count), range.upperBound - position))
      let count: Int = try Throttle(transfer: transfer, limit: limit).allow(wanted, block: request.wait)
      guard !transfer.isCancelled else { throw CancellationError() }
      let filled: Int = try content.read(into: .init(rebasing: buffer[..<count]))
      position += Int64(filled)
      transfer.advance(to: position - range.lowerBound)
      return filled
    } catch {
      failure = error is CancellationError ? nil : error
      throw error
    }
  }

  func close(isComplete: Bool) {
    tasks.add { [transfer, failure] in
      if isComplete {
        await transfer.endDelivered()
      } else if let failure {
        await transfer.fail("\(failure)")
      } else {
        await transfer.endCancelled(
          transfer.isCancelled ? "it was cancelled on this device" : "the download stopped")
      }
    }
  }
}
