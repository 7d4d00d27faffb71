import Nearby
import Platform
import Wire

/// Turns content into data records and sends them: digested, compressed if that pays, and paced.
final class ChunkEncoder {
  /// Few and far apart, since trying each one takes time.
  private static let zstdLevels: [Int] = [1, 3, 8, 12]
  private static let deflateLevels: [Int] = [1, 3, 6]

  private let records: any RecordChannel
  private let limit: RateLimit?
  private let usesZstd: Bool
  private let began: ContinuousClock.Instant = .now
  private let congestedAtStart: Duration
  private var governor: CompressionGovernor?
  private var limitedTime: Duration = .zero
  private lazy var zstd: ZstandardEncoder? = ZstandardEncoder()
  /// The level of the Zstandard stream that the receiver is following, if it can be continued.
  private var streamLevel: Int?

  init(_ records: any RecordChannel, options: SendOptions, peerAcceptsZstd: Bool) {
    self.records = records
    limit = options.limit
    usesZstd = peerAcceptsZstd && options.compression != .deflate
    congestedAtStart = records.congestedTime
    guard options.compression != .off else { return }
    governor = CompressionGovernor(
      levels: usesZstd ? Self.zstdLevels : Self.deflateLevels, mayStop: options.compression == .automatic)
  }

  var chunkBytes: Int { limit?.chunkBytes ?? ResourceLimits.chunkBytes }

  /// Sends the content that `fill` writes. It goes straight into the record, behind room for the header.
  func send(_ range: Range<Int64>, fill: (UnsafeMutableRawBufferPointer) throws -> Void) async throws {
    let record: Buffer = Buffer(capacity: DataHeader.size + range.count)
    record.count = record.capacity
    let digest: UInt128? = try record.withStorage { storage in
      let content: UnsafeMutableRawBufferPointer = .init(rebasing: storage[DataHeader.size...])
      try fill(content)
      return isAllZeros(.init(content)) ? nil : contentDigest(.init(content))
    }
    guard let digest else { return try await sendZeros(range) }
    let compressionBegan: ContinuousClock.Instant = .now
    let (encoding, encoded): (DataHeader.Encoding, Buffer) = compress(record) ?? (.raw, record)
    let compressing: Duration = .now - compressionBegan
    let wireBytes: Int = encoded.count - DataHeader.size
    try await send(
      encoded, DataHeader(encoding: encoding, length: range.count, offset: range.lowerBound, digest: digest))
    governor?.record(
      contentBytes: range.count, wireBytes: wireBytes, compressing: compressing, now: .now - began,
      congested: records.congestedTime - congestedAtStart + limitedTime)
  }

  func sendZeros(_ range: Range<Int64>) async throws {
    let record: Buffer = Buffer(capacity: DataHeader.size)
    record.count = DataHeader.size
    try await send(
      record, DataHeader(encoding: .zeros, length: range.count, offset: range.lowerBound, digest: 0))
  }

  private func send(_ record: Buffer, _ header: DataHeader) async throws {
    record.withStorage { $0.copyBytes(from: ResourceMessage.data(header).bytes) }
    if let limit {
      limitedTime += try await ContinuousClock().measure { try await limit.spend(record.count) }
    }
    try await records.write(record)
  }

  /// Nil if the chunk should go as it is.
  private func compress(_ record: Buffer) -> (DataHeader.Encoding, Buffer)? {
    let length: Int = record.count - DataHeader.size
    guard let level = governor?.level, length >= (limit == nil ? EngineLimits.smallestCompressed : 0) else {
      return nil
    }
    let encoding: DataHeader.Encoding = !usesZstd ? .deflate : streamLevel == level ? .zstd : .zstdStart
    if encoding == .zstdStart { zstd?.restart(level: level, windowLog: ResourceLimits.windowLog) }
    let output: Buffer = Buffer(capacity: record.count)
    let size: Int? = record.withBytes { bytes in
      output.withStorage { storage in
        let source: UnsafeRawBufferPointer = .init(rebasing: bytes[DataHeader.size...])
        // A saving under a thirty-second is not worth the receiver's time.
        let room: UnsafeMutableRawBufferPointer = .init(
          rebasing: storage[DataHeader.size...].dropLast(length / 32 + 1))
        return usesZstd ? zstd?.encode(source, into: room) : Deflate.encode(source, into: room, level: level)
      }
    }
    streamLevel = size == nil ? nil : level
    guard let size else { return nil }
    output.count = DataHeader.size + size
    return (encoding, output)
  }
}
