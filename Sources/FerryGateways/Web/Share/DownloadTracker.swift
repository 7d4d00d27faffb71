import FerryHome
import FerryKit

/// Assigns each browser download to a transfer, so that the user can see and steer it. A share makes one
/// transfer for each browser and item, and a `VisitorSend` counts all downloads towards its single transfer.
/// `DownloadEndpoints` calls it concurrently from the connections' threads.
protocol DownloadTracker: Sendable {
  /// Registers a download of `range` out of a body of `length` bytes, and returns where to report its
  /// progress.
  func begin(_ item: Catalog.Item, range: Range<Int64>, of length: Int64, for browser: Device)
    -> DownloadProgress
  /// Reports that a requested item could not be opened, usually because it has changed since the scan.
  func cannotOpen(because error: any Error)
}

/// The callbacks through which one `TrackedDownload` reports to its `DownloadTracker`. Positions count from
/// the start of the whole body, not of the requested range. `end` is called once, last.
struct DownloadProgress {
  /// The outcome of one download request.
  enum Ending {
    /// The browser's device has acknowledged every byte.
    case acknowledged
    /// The response ended at this position without an acknowledgement, so the last bytes sent may not have
    /// arrived.
    case stopped(at: Int64)
    /// The source could not be read.
    case failed(any Error)
  }

  /// The transfer through which the user pauses or cancels the download.
  let transfer: TrackedTransfer
  let advance: (_ position: Int64) -> Void
  let end: (Ending) -> Void
}
