import FerryKit
import Nearby
import NearbyPlatform
import NearbyPlatformHTTP
import NearbyResources

/// One item of an offer to a LocalSend device, with the state of its files in the current attempt.
/// `LocalSendUpload` calls `prepare`, uploads the files in `offered`, and then calls `finish`. A file that
/// cannot be read does not stop the item's other files.
struct UploadItem: Sendable {
  /// The item's index in the list that was passed to `LocalSendSender.send`.
  let index: Int
  let list: UploadList
  let transfer: TrackedTransfer
  /// The files that this attempt offers. The list is empty until `prepare` has run.
  private(set) var offered: [(file: UploadList.File, record: EarlierAttempts.FileRecord)] = []
  /// The files that the receiver did not choose or did not save.
  var omissions: [Omission] = []
  /// The first local error that kept a file from being sent. The item fails with it after its other files
  /// have been sent.
  var failure: NearbyError?
  private var delivered: (count: Int, bytes: Int64) = (0, 0)
  private let earlier: EarlierAttempts

  init(_ index: Int, list: UploadList, transfer: TrackedTransfer, earlier: EarlierAttempts) {
    self.index = index
    self.list = list
    self.transfer = transfer
    self.earlier = earlier
  }

  /// Fills `offered` with the files that no earlier attempt delivered, and computes their checksums. This
  /// call blocks.
  mutating func prepare() throws {
    for file in list.files {
      var record: EarlierAttempts.FileRecord = earlier[file]
      if record.isDelivered {
        markDelivered(file)
        continue
      }
      do {
        try checkNotCancelled()
        record.sha256 = try record.sha256 ?? list.sha256(of: file)
        earlier.remember(record, of: file)
        offered.append((file, record))
      } catch let error as NearbyError {
        failure = failure ?? error
      }
    }
  }

  /// The offered files as the offer's JSON lists them.
  var descriptions: [UploadRequest.File] {
    offered.map { file, record in
      UploadRequest.File(
        id: record.id, fileName: file.name, size: file.size, fileType: mediaType(ofName: file.name),
        sha256: record.sha256,
        metadata: file.modified.map { .init(modified: $0.timestamp) })
    }
  }

  /// Opens `file`, and returns the body of its upload request. This call blocks. Both the call and the body's
  /// reads throw a `NearbyError` if the file changes or the item is cancelled.
  func body(of file: UploadList.File, limit: RateLimit?) throws -> HTTPCall.Body {
    try checkNotCancelled()
    let type: String = mediaType(ofName: file.name)
    guard let opened = try list.open(file) else { return .bytes(Array((list.text ?? "").utf8), type: type) }
    let content = Locked<SourceFile>(opened)
    return .stream(length: file.size, type: type) { buffer, thread in
      let wanted = Int(min(Int64(buffer.count), file.size))
      let allowed: Int = try Throttle(transfer: transfer, limit: limit).allow(wanted, block: thread.wait)
      try checkNotCancelled()
      return try content.withLock { content in
        let count: Int = try content.read(into: .init(rebasing: buffer[..<allowed]))
        transfer.advance(to: delivered.bytes + file.size - content.remaining)
        return count
      }
    }
  }

  mutating func markDelivered(_ file: UploadList.File) {
    earlier.remember(.init(isDelivered: true), of: file)
    delivered.count += 1
    delivered.bytes += file.size
  }

  /// Returns whether `error` affects only this item, so that the session can continue with the other items.
  func isOwn(_ error: NearbyError) -> Bool {
    [.sourceChanged, .sourceUnreadable].contains(error.code)
      || error.code == .cancelled && transfer.isWithdrawn
  }

  func showProgress() { transfer.advance(to: delivered.bytes) }

  /// Returns the item's outcome. On success, the item's files are removed from `EarlierAttempts`.
  func conclude() -> Result<Receipt, any Error> {
    if let failure { return .failure(failure) }
    if let first = omissions.first, delivered.count == 0 {
      return .failure(NearbyError(.protocolViolation, "cannot send \"\(first.path)\": \(first.reason)"))
    }
    earlier.forget(list)
    let renamed: [Rename] = list.files.filter { !$0.name.utf8.elementsEqual($0.path.bytes) }.map {
      Rename(path: $0.path, newName: LocalPath($0.name))
    }
    return .success(Receipt(bytes: delivered.bytes, skipped: list.leftOut + omissions, renamed: renamed))
  }

  private func checkNotCancelled() throws {
    if transfer.isWithdrawn { throw NearbyError(.cancelled, "cancelled") }
  }
}
