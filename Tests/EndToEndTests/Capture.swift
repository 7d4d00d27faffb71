import FerryTestSupport
import Foundation

/// Every frame that one host sends on one interface, as a listener on that link would record it.
struct Capture {
  private static let recorder: String = """
    import socket, sys
    tap = socket.socket(socket.AF_PACKET, socket.SOCK_RAW, socket.htons(3))
    print("listening", file=sys.stderr, flush=True)
    while True:
        frame, (interface, _, direction, *_) = tap.recvfrom(1 << 17)
        if interface == sys.argv[1] and direction == socket.PACKET_OUTGOING:
            print(frame.hex(), flush=True)
    """

  private let process: TestProcess

  init(on host: LabHost, interface: String = "eth0") async throws {
    process = try host.start(["python3", "-c", Self.recorder, interface])
    try await process.waitForText("listening")
  }

  var frames: [Data] {
    process.outputBytes.split(separator: UInt8(ascii: "\n")).map { line in
      let digits: [UInt8] = line.map { $0 > UInt8(ascii: "9") ? $0 - 87 : $0 - 48 }
      return Data(stride(from: 1, to: digits.count, by: 2).map { digits[$0 - 1] << 4 | digits[$0] })
    }
  }

  func holds(_ bytes: some Sequence<UInt8>) -> Bool { frames.contains { $0.range(of: Data(bytes)) != nil } }
  func holds(_ text: String) -> Bool { holds(text.utf8) }

  /// The runs of ten or more letters and digits. Names and TXT values are such runs, and chance makes few
  /// others.
  var words: Set<String> {
    let runs: [Data] = frames.flatMap { frame in
      frame.split { (byte: UInt8) in byte >= 0x80 || isalnum(Int32(byte)) == 0 }
    }
    return Set(runs.filter { $0.count >= 10 }.map { String(decoding: $0, as: UTF8.self) })
  }

  /// The marks of each tag, which are 128 bytes in base 32.
  var tags: Set<String> { Set(words.filter { $0.count >= 205 }.map { String($0.prefix(205)) }) }
}
