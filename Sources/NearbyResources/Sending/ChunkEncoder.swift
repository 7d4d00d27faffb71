import Nearby
import NearbyPlatform
import NearbyPlatformStorage
import NearbyWire

/// Turns content into data records and sends them in order: digested, compressed if that pays, and paced.
///
/// Compression runs ahead of sending, one chunk in each lane, so the last chunks leave only with `flush`.
final class ChunkEncoder {
  /// Few and far apart, since trying each one takes time.
  private static let zstdLevels: [Int] = [1, 3, 5, 7, 12]
  private static let deflateLevels: [Int] = [1, 3, 6]

  private struct Job {
    let range: Range<Int64>
    let digest: UInt128
    let level: Int
    let lane: Int
    let output: Task<Compressor.Output, Never>
  }

  private let records: any RecordChannel
  private let limit: RateLimit?
  private let lanes: [Compressor]
  private let began: ContinuousClock.Instant = .now
  private let congestedAtStart: Duration
  private var governor: CompressionGovernor?
  private var limitedTime: Duration = .zero
  private var jobs: [Job] = []

  init(_ records: any RecordChannel, options: SendOptions, peerAcceptsZstd: Bool) {
    let usesZstd: Bool = peerAcceptsZstd && options.compression != .deflate
    self.records = records
    limit = options.limit
    lanes = (0..<ResourceLimits.compressionLanes).map { _ in Compressor(usesZstd: usesZstd) }
    congestedAtStart = records.congestedTime
    guard options.compression != .off else { return }
    governor = CompressionGovernor(
      levels: usesZstd ? Self.zstdLevels : Self.deflateLevels, mayStop: options.compression == .automatic)
  }

  var chunkBytes: Int { limit?.chunkBytes ?? ResourceLimits.chunkBytes }

  /// Counts time as that of a full link. A receiver with several sources asks each for no more than it carries, so
  /// the wait for a request is how such a link shows that it is the bottleneck.
  func noteHeldBack(for time: Duration) { limitedTime += time }

  /// Sends the content that `fill` writes. It goes straight into the record, behind room for the header.
  func send(_ range: Range<Int64>, fill: (UnsafeMutableRawBufferPointer) throws -> Void) async throws {
    let record = Buffer(capacity: DataHeader.size + range.count)
    record.count = record.capacity
    let digest: UInt128? = try record.withStorage { storage in
      let content: UnsafeMutableRawBufferPointer = .init(rebasing: storage[DataHeader.size...])
      try fill(content)
      return isAllZeros(.init(content)) ? nil : contentDigest(.init(content))
    }
    guard let digest else { return try await sendZeros(range) }
    let isWorthTrying: Bool = limit != nil || range.count >= EngineLimits.smallestCompressed
    guard isWorthTrying, let level = governor?.nextLevel() else {
      try await flush()
      try await send(
        record, DataHeader(encoding: .raw, length: range.count, offset: range.lowerBound, digest: digest))
      return report(CompressionGovernor.Chunk(contentBytes: range.count, wireBytes: range.count))
    }
    // The lane gets its next chunk before its last is sent, so that it works while the link is full.
    let oldest: Job? = jobs.count == lanes.count ? jobs.removeFirst() : nil
    _ = await oldest?.output.value
    let lane: Int = jobs.last.map { ($0.lane + 1) % lanes.count } ?? 0
    let output = Task<Compressor.Output, Never> { [compressor = lanes[lane]] in
      await onBlockingThreads { compressor.compress(record, level: level) }
    }
    jobs.append(Job(range: range, digest: digest, level: level, lane: lane, output: output))
    if let oldest { try await send(oldest, overlap: lanes.count) }
  }

  func sendZeros(_ range: Range<Int64>) async throws {
    try await flush()
    let record = Buffer(capacity: DataHeader.size)
    record.count = DataHeader.size
    try await send(
      record, DataHeader(encoding: .zeros, length: range.count, offset: range.lowerBound, digest: 0))
  }

  /// Sends the chunks that are still being compressed.
  func flush() async throws {
    let overlap: Int = jobs.count
    while !jobs.isEmpty { try await send(jobs.removeFirst(), overlap: overlap) }
  }

  /// `overlap` chunks, this one included, were being compressed at once.
  private func send(_ job: Job, overlap: Int) async throws {
    let output: Compressor.Output = await job.output.value
    let wireBytes: Int = output.record.count - DataHeader.size
    try await send(
      output.record,
      DataHeader(
        encoding: output.encoding, lane: job.lane, length: job.range.count, offset: job.range.lowerBound,
        digest: job.digest))
    report(
      CompressionGovernor.Chunk(
        contentBytes: job.range.count, wireBytes: wireBytes, level: job.level,
        compressing: output.time / overlap,
        lackedHistory: output.encoding == .zstdStart))
  }

  private func send(_ record: Buffer, _ header: DataHeader) async throws {
    record.withStorage { $0.copyBytes(from: ResourceMessage.data(header).bytes) }
    if let limit {
      limitedTime += try await ContinuousClock().measure { try await limit.spend(record.count) }
    }
    try await records.write(record)
  }

  private func report(_ chunk: CompressionGovernor.Chunk) {
    governor?.record(
      chunk, now: .now - began, congested: records.congestedTime - congestedAtStart + limitedTime)
  }
}
