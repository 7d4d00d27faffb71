import CNearbyQREncode
import Glibc
import NearbyPlatform

/// The square of dark and light modules that encodes a text.
package struct QRCode: Sendable {
  package let width: Int
  private let modules: [Bool]

  package init(_ text: String) throws {
    typealias Encode = @convention(c) (UnsafePointer<CChar>, Int32, UInt32) -> UnsafeMutableRawPointer?
    let library = try DynamicLibrary("libqrencode.so.4", debianPackage: "libqrencode4")
    let encode: Encode = try library.function("QRcode_encodeString8bit")
    let release: @convention(c) (UnsafeMutableRawPointer) -> Void = try library.function("QRcode_free")
    // A screen has no smudges to correct, and the lowest level keeps the code small.
    guard let encoded = encode(text, 0, QR_ECLEVEL_L.rawValue) else {
      throw SystemError(errno, "make a QR code")
    }
    defer { release(encoded) }
    let code: QRcode = encoded.load(as: QRcode.self)
    width = Int(code.width)
    modules = UnsafeBufferPointer(start: code.data, count: width * width).map { $0 & 1 == 1 }
  }

  /// Everything outside the square is light.
  package func isDark(x: Int, y: Int) -> Bool {
    (0..<width).contains(x) && (0..<width).contains(y) && modules[y * width + x]
  }
}
