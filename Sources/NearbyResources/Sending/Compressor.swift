import NearbyPlatform
import NearbyPlatformStorage
import NearbyWire

/// Compresses the chunks of one lane, which is one independent compression stream of a `ChunkEncoder`.
///
/// Lanes share no state, so each can use its own core. A lane's chunks must be sent in the order in which
/// they were compressed.
final class Compressor: Sendable {
  struct Output: Sendable {
    /// The record to send. If the chunk did not shrink by more than 1/32, it is the original record, and
    /// `encoding` is `raw`.
    let record: Buffer
    let encoding: DataHeader.Encoding
    let time: Duration
  }

  private struct Stream {
    lazy var encoder: ZstandardEncoder? = ZstandardEncoder()
    /// The level of the Zstandard frame that the receiver is decoding, or nil if the next chunk must start a
    /// new frame.
    var level: Int?
  }

  private let usesZstd: Bool
  private let windowLog: Int
  private let stream = Locked<Stream>(Stream())

  init(usesZstd: Bool, windowLog: Int = ResourceLimits.windowLog) {
    self.usesZstd = usesZstd
    self.windowLog = windowLog
  }

  /// Compresses the content in `record`. Both `record` and the result begin with unused room for a
  /// `DataHeader`.
  func compress(_ record: Buffer, level: Int) -> Output {
    let began: ContinuousClock.Instant = .now
    let output = Buffer(capacity: record.count)
    let (encoding, size): (DataHeader.Encoding, Int?) = record.withBytes { bytes in
      output.withStorage { storage in
        let source = UnsafeRawBufferPointer(rebasing: bytes[DataHeader.size...])
        // A saving of less than 1/32 is not worth the receiver's time, so the output must fit in less room.
        let room = UnsafeMutableRawBufferPointer(
          rebasing: storage[DataHeader.size...].dropLast(source.count / 32 + 1))
        return usesZstd
          ? continueStream(with: source, into: room, level: level)
          : (.deflate, Deflate.encode(source, into: room, level: level))
      }
    }
    guard let size else { return Output(record: record, encoding: .raw, time: .now - began) }
    output.count = DataHeader.size + size
    return Output(record: output, encoding: encoding, time: .now - began)
  }

  /// Compresses `source` with Zstandard, and starts a new frame if the level has changed. Returns the
  /// encoding and the compressed size, which is nil if the output does not fit in `room`.
  private func continueStream(
    with source: UnsafeRawBufferPointer, into room: UnsafeMutableRawBufferPointer, level: Int
  ) -> (DataHeader.Encoding, Int?) {
    stream.withLock { stream in
      let isNew: Bool = stream.level != level
      if isNew { stream.encoder?.restart(level: level, windowLog: windowLog) }
      let size: Int? = stream.encoder?.encode(source, into: room)
      stream.level = size == nil ? nil : level
      return (isNew ? .zstdStart : .zstd, size)
    }
  }
}
