import NearbyPlatform
import NearbyPlatformStorage
import NearbyWire

/// Compresses one lane's chunks, in order. Lanes share nothing, so each can keep a core busy.
final class Compressor: Sendable {
  struct Output: Sendable {
    /// The original record, marked `raw`, if the chunk did not shrink.
    let record: Buffer
    let encoding: DataHeader.Encoding
    let time: Duration
  }

  private struct Stream {
    lazy var encoder: ZstandardEncoder? = ZstandardEncoder()
    /// The level of the stream that the receiver is following, if it can be continued.
    var level: Int?
  }

  private let usesZstd: Bool
  private let stream = Locked<Stream>(Stream())

  init(usesZstd: Bool) { self.usesZstd = usesZstd }

  /// `record` holds content behind room for a header, and so does the result.
  func compress(_ record: Buffer, level: Int) -> Output {
    let began: ContinuousClock.Instant = .now
    let output = Buffer(capacity: record.count)
    let (encoding, size): (DataHeader.Encoding, Int?) = record.withBytes { bytes in
      output.withStorage { storage in
        let source: UnsafeRawBufferPointer = .init(rebasing: bytes[DataHeader.size...])
        // A saving under a thirty-second is not worth the receiver's time.
        let room: UnsafeMutableRawBufferPointer = .init(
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

  private func continueStream(
    with source: UnsafeRawBufferPointer, into room: UnsafeMutableRawBufferPointer, level: Int
  ) -> (DataHeader.Encoding, Int?) {
    stream.withLock { stream in
      let isNew: Bool = stream.level != level
      if isNew { stream.encoder?.restart(level: level, windowLog: ResourceLimits.windowLog) }
      let size: Int? = stream.encoder?.encode(source, into: room)
      stream.level = size == nil ? nil : level
      return (isNew ? .zstdStart : .zstd, size)
    }
  }
}
