import FoundationEssentials
import Nearby
import NearbyPlatform
import NearbyPlatformStorage
import NearbyWire
import Synchronization

/// Content that comes from memory or from a sequence instead of from files.
final class StreamSource: Sendable {
  typealias Sink = (Data) async throws -> Void

  static let textName: String = "message.txt"

  let text: String?
  let fingerprint: UInt128
  private let name: String
  private let pour: @Sendable (Sink) async throws -> Void
  private let isUsed = Atomic<Bool>(false)

  init<Bytes: AsyncSequence & Sendable>(_ bytes: Bytes, named name: String) where Bytes.Element == Data {
    text = nil
    fingerprint = .random(in: .min ... .max)
    self.name = name
    pour = { sink in
      var iterator: Bytes.AsyncIterator = bytes.makeAsyncIterator()
      while true {
        let data: Data?
        do {
          data = try await iterator.next()
        } catch {
          if error is CancellationError { throw error }
          throw TransferFailure(
            source: .sourceUnreadable, "cannot read \"\(printable(name))\": \(error)", cause: error)
        }
        // A cancelled sequence may just end, which must not pass for the end of the content.
        try Task.checkCancellation()
        guard let data else { return }
        try await sink(data)
      }
    }
  }

  init(text: String) {
    self.text = text
    fingerprint = contentDigest(Array(text.utf8))
    name = Self.textName
    pour = { try await $0(Data(text.utf8)) }
  }

  func makeManifest() throws -> Manifest {
    guard text?.utf8.count ?? 0 <= ResourceLimits.textBytes else {
      throw NearbyError(
        .limitExceeded, "a text may have \(ResourceLimits.textBytes >> 20) MiB. Send it as a file.")
    }
    var manifest = Manifest()
    do {
      try manifest.append(
        depth: 0, name: Array(name.utf8), .init(kind: .file, permissions: 0o666, seconds: 0))
    } catch {
      throw NearbyError(.invalidArgument, "cannot send a stream as \"\(printable(name))\": \(error)")
    }
    return manifest
  }

  func read(into sink: Sink) async throws {
    guard text != nil || !isUsed.exchange(true, ordering: .relaxed) else {
      throw TransferFailure(
        source: .sourceUnreadable,
        "\"\(printable(name))\" was cut short, and a stream cannot be read twice. Send it again from the start."
      )
    }
    try await pour(sink)
  }
}
